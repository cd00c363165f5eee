"""The presets, and the config that a `--model` and a `--language` come to."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from paranet_jax.checkpoints.model_config import MODEL_TYPE, ModelConfig
from paranet_jax.config import Candidates, Config, Rewriter, TranslatorConfig, language_codes, run_config_file, updated
from paranet_jax.errors import ParaNetError
from paranet_jax.remote import address, local
from paranet_jax.text import opus_mt
from paranet_jax.text.languages import listed, short_code, standard_code
from paranet_jax.text.words import checked

if TYPE_CHECKING:
    from ml_collections import ConfigDict

OPUS_MT = TranslatorConfig(opus_mt.OWNER + opus_mt.TEMPLATE)
PRESETS = {
    "fast": Config(
        "fast",
        rewriter=Rewriter(model="google/flan-t5-small", quick=True),
        critic="small",
        languages="fr,ro",
        pivots=1,
        candidates=Candidates(samples=0),
    ),
    "default": Config(),
    "thorough": Config(
        "thorough", rewriter=Rewriter(samples=4), critic="large", candidates=Candidates(mixture=True, samples=12)
    ),
    "opus-mt": Config("opus-mt", "pivot", languages="fr,de,cs", outbound=OPUS_MT, inbound=OPUS_MT),
    "opus-mt-romance": Config(
        "opus-mt-romance",
        "pivot",
        languages="fr,es,it",
        outbound=TranslatorConfig("Helsinki-NLP/opus-mt-en-ROMANCE"),
        inbound=TranslatorConfig("Helsinki-NLP/opus-mt-ROMANCE-en"),
    ),
}
REWRITERS = {Rewriter.model: "rewriter", "google/flan-t5-small": "rewriter-small"}
"""The folders of those that ship in the package, by their base model."""
CRITICS = ("small", "base", "large")
"""Those that ship in the package."""
_PIVOT_SETTINGS = (
    "language",
    "languages",
    "outbound",
    "inbound",
    "per_language",
    "pivots",
    "pivot_mass",
    "candidates",
    "fluency_prompt",
    "shortlist",
)


def get_config(preset: str = "default") -> "ConfigDict":
    """A preset with every key filled in, for a config file to change."""
    from ml_collections import ConfigDict

    if preset not in list(PRESETS):
        raise ParaNetError(f"Unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
    return ConfigDict(asdict(PRESETS[preset]))


def resolve(model: "str | os.PathLike[str] | ConfigDict | Mapping[str, Any] | Config") -> Config:
    """From a preset's name, a config, a config file, or one checkpoint that translates in both directions."""
    if isinstance(model, Config):
        return model
    if not isinstance(model, str | os.PathLike):
        return updated(Config(), model)
    if model in PRESETS:
        return PRESETS[str(model)]
    model = address(model) or model
    path = local(model)
    if path.suffix == ".py" and not path.is_dir():
        return updated(Config(), run_config_file(path))
    if isinstance(model, str) and "/" not in model and not (model and path.is_dir()):
        raise ParaNetError(
            f"No such folder or preset: {model!r}; give a preset ({', '.join(PRESETS)}), a config file, "
            "a model folder, or a hub name such as google/flan-t5-base"
        )
    translator = TranslatorConfig(model if isinstance(model, str) else str(path.absolute()))
    preset = PRESETS["opus-mt" if "{target}" in translator.model else "default"]
    config = replace(preset, outbound=translator, inbound=translator)
    return _with_trained_languages(config, None) or config


def configured(
    model: Any,
    *,
    language: str | None = None,
    languages: str | Iterable[str] | None = None,
    rewriter: str | os.PathLike[str] | None = None,
    **changes: Any,
) -> Config:
    """What the arguments of `ParaNet.load` come to. Those that are None change nothing."""
    changes["rewriter"] = None if rewriter is None else {"adapter": rewriter}
    given = {key: value for key, value in changes.items() if value is not None}
    return updated(with_languages(resolve(model), language, languages), given)


def method_of(config: Config) -> str:
    """Either "rewrite" or "pivot". With "auto", settings that only foreign pivots could serve ask for them."""
    if config.method != "auto":
        return config.method
    if config.preset not in PRESETS:
        raise ParaNetError(f"Unknown preset {config.preset!r}; choose from {', '.join(PRESETS)}")
    preset = PRESETS[config.preset]
    about_pivots = (
        any(getattr(config, key) != getattr(preset, key) for key in _PIVOT_SETTINGS) or config.job.show_pivots
    )
    return "pivot" if about_pivots and config.rewriter == preset.rewriter else "rewrite"


def with_languages(config: Config, language: str | None, languages: str | Iterable[str] | None) -> Config:
    """For texts in another `language`, or through other pivot `languages`."""
    codes = None if languages is None else ",".join(language_codes(languages))
    if language is not None and config.outbound in (Config.outbound, OPUS_MT, PRESETS["opus-mt-romance"].outbound):
        language = standard_code(checked(language, "language"))
    if codes and config.outbound == Config.outbound and language in (None, config.language):
        codes = ",".join(code if code in config.routes() else standard_code(code) for code in codes.split(","))
    if language not in (None, config.language):
        if (config.outbound, config.inbound) == (Config.outbound, Config.inbound):
            # t5-small translates only from English.
            if short_code(str(language)) == config.language:
                return with_languages(config, None, languages)
            config = replace(config, outbound=OPUS_MT, inbound=OPUS_MT)
        trained = None if codes else _with_trained_languages(config, language)
        return trained or replace(config, language=str(language), languages=codes or "en")
    if codes is None:
        return config
    offered, any_pair = config.routes(), any(sign in config.outbound.model for sign in ("{target}", "opus-mt"))
    if not any_pair and (unknown := [code for code in language_codes(codes) if code not in offered]):
        raise ParaNetError(
            f"Unknown pivot language {unknown[0]!r}; choose from {', '.join(offered)}, add it in a config, "
            "or use the opus-mt preset"
        )
    return replace(config, languages=codes)


def _with_trained_languages(config: Config, language: str | None) -> Config | None:
    """A model that was trained here, and serves both directions, says which round trips it can make."""
    folder = local(config.inbound.model)
    try:
        content = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError, RecursionError):  # A hub name, or a fault that loading the model will name.
        return None
    if config.outbound != config.inbound or not isinstance(content, dict) or content.get("model_type") != MODEL_TYPE:
        return None
    trained = ModelConfig.parse(content, str(folder))
    chosen, pivots = trained.round_trips(language)
    if not pivots:
        raise ParaNetError(
            f"{folder} translates only {listed(trained.prompts)}, so it cannot make a round trip"
            f"{f' from {language}' if language else ''}; "
            "train it in both directions, or name an outbound and an inbound model in a config"
        )
    return replace(config, language=chosen, languages=",".join(pivots))


def rewriter_folder(config: Config) -> str:
    shipped = REWRITERS.get(config.rewriter.model, REWRITERS[Rewriter.model])
    return config.rewriter.adapter or str(Path(__file__).parent / "adapters" / shipped)


def critic_folder(config: Config) -> str:
    if config.critic not in CRITICS:
        if config.critic and local(config.critic).is_dir():
            return config.critic
        raise ParaNetError(
            f"No such critic: {config.critic!r}; give {', '.join(CRITICS)} or a folder from `paranet critic`"
        )
    if short_code(config.language) != "en":
        raise ParaNetError(
            f"The critic, which rates rewrites and measures equivalence, is for English only, not {config.language}; "
            "use the pivot method and the measure match, or give a critic for that language"
        )
    return str(Path(__file__).parent / "adapters" / f"critic-{config.critic}")
