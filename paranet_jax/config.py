"""Settings: `ml_collections` configs at the edge, frozen dataclasses inside."""

import dataclasses
import difflib
import json
import os
import runpy
import traceback
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from paranet_jax.card import MODEL_TYPE, Card, listed, short_code
from paranet_jax.errors import ParaNetError, require_count, require_share
from paranet_jax.job import MAX_BEAM, Hosts, Job

if TYPE_CHECKING:
    from ml_collections import ConfigDict

Settings = TypeVar("Settings")

DTYPES = ("auto", "float32", "bfloat16", "int8")
DEFAULT_PROMPT = "translate {source} to {target}: "


@dataclass(frozen=True)
class Direction:
    model: str
    prompt: str = DEFAULT_PROMPT

    def between(self, source: str, target: str) -> "Direction":
        """With the languages' codes in place of `{source}` and `{target}` in the model's name."""
        return Direction(self.model.replace("{source}", source).replace("{target}", target), self.prompt)


OPUS_MT = Direction("Helsinki-NLP/opus-mt-{source}-{target}")


@dataclass(frozen=True)
class Route:
    """The way to one pivot language, and the way back."""

    outbound: Direction
    inbound: Direction


@dataclass(frozen=True)
class Candidates:
    """The searches whose back-translations are pooled."""

    lone_pivots: int = 1
    """So many of each language's pivots get a beam search of their own."""
    mixture: bool = False
    """A beam search over the mixture of all pivots."""
    samples: int = 4
    """Drawn from the mixture."""

    def __post_init__(self) -> None:
        counts = (self.lone_pivots, self.samples)
        if not all(0 <= count <= MAX_BEAM for count in counts) or not (any(counts) or self.mixture):
            raise ParaNetError(
                f"candidates.lone_pivots and .samples must be from 0 to {MAX_BEAM}, and one search must be on"
            )


@dataclass(frozen=True)
class Config:
    """The defaults are the default preset. docs/configuration.md describes each key."""

    language: str = "en"
    languages: str = "fr,de,ro"
    outbound: Direction = Direction("google-t5/t5-small")
    inbound: Direction = Direction("google/flan-t5-base")
    per_language: Mapping[str, Any] = field(default_factory=dict)
    pivots: int = 2
    pivot_mass: float = 1.0
    beam: int = 4
    length_penalty: float = 1.0
    candidates: Candidates = Candidates()
    fluency_prompt: str = "Write a sentence."
    shortlist: str = ""
    dtype: str = "auto"
    batch_tokens: int = 0
    cache: str = ""
    job: Job = field(default_factory=Job)
    hosts: Hosts = field(default_factory=Hosts)

    def __post_init__(self) -> None:
        require_count("pivots", self.pivots, MAX_BEAM)
        require_count("beam", self.beam, MAX_BEAM)
        require_share("pivot_mass", self.pivot_mass)
        if self.language in self.routes():
            raise ParaNetError(f"{self.language} is both the text's language and a pivot language; choose other pivots")

    def routes(self) -> dict[str, Route]:
        """By pivot language, in the order of `languages`."""
        shared = Route(self.outbound, self.inbound)
        own = {code: updated(shared, route, f"per_language.{code}.") for code, route in self.per_language.items()}
        routes = {code: own.get(code, shared) for code in language_codes(self.languages)}
        return {
            code: Route(route.outbound.between(self.language, code), route.inbound.between(code, self.language))
            for code, route in routes.items()
        }


def language_codes(languages: str | Iterable[str]) -> list[str]:
    parts = languages.split(",") if isinstance(languages, str) else languages
    codes = list(dict.fromkeys(part.strip() for part in parts if part.strip()))
    if not codes:
        raise ParaNetError("No pivot language was given; name one or more, such as fr,de")
    return codes


PRESETS = {
    "fast": Config(languages="fr,ro", pivots=1, candidates=Candidates(samples=0)),
    "default": Config(),
    "thorough": Config(candidates=Candidates(mixture=True, samples=12)),
    "opus-mt": Config(languages="fr,de,cs", outbound=OPUS_MT, inbound=OPUS_MT),
    "opus-mt-romance": Config(
        languages="fr,es,it",
        outbound=Direction("Helsinki-NLP/opus-mt-en-ROMANCE"),
        inbound=Direction("Helsinki-NLP/opus-mt-ROMANCE-en"),
    ),
}


def get_config(preset: str = "default") -> "ConfigDict":
    """A preset with every key filled in, for a config file to change."""
    from ml_collections import ConfigDict

    if preset not in PRESETS:
        raise ParaNetError(f"Unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
    return ConfigDict(dataclasses.asdict(PRESETS[preset]))


def resolve(model: "str | os.PathLike[str] | ConfigDict | Mapping[str, Any] | Config") -> Config:
    """From a preset's name, a config, a config file, or one checkpoint that translates both ways."""
    if isinstance(model, Config):
        return model
    if not isinstance(model, str | os.PathLike):
        return updated(Config(), model)
    if model in PRESETS:
        return PRESETS[str(model)]
    path = Path(model).expanduser()
    if path.suffix == ".py" and not path.is_dir():
        return updated(Config(), run_config_file(path))
    if isinstance(model, str) and "/" not in model and not (model and path.is_dir()):
        raise ParaNetError(
            f"No such folder or preset: {model!r}; give a preset ({', '.join(PRESETS)}), a config file, "
            "a model folder, or a hub name such as google/flan-t5-base"
        )
    direction = Direction(model if isinstance(model, str) else str(path.absolute()))
    config = dataclasses.replace(
        PRESETS["opus-mt" if "{target}" in direction.model else "default"], outbound=direction, inbound=direction
    )
    return _with_own_languages(config, None) or config


def with_languages(config: Config, language: str | None, languages: str | Iterable[str] | None) -> Config:
    """For texts in another `language`, or through other pivot `languages`."""
    codes = None if languages is None else ",".join(language_codes(languages))
    if language not in (None, config.language):
        if (config.outbound, config.inbound) == (Config.outbound, Config.inbound):
            # t5-small translates only from English.
            if short_code(str(language)) == config.language:
                return with_languages(config, None, languages)
            config = dataclasses.replace(config, outbound=OPUS_MT, inbound=OPUS_MT)
        own = None if codes else _with_own_languages(config, language)
        return own or dataclasses.replace(config, language=str(language), languages=codes or "en")
    if codes is None:
        return config
    offered, any_pair = config.routes(), any(own in config.outbound.model for own in ("{target}", "opus-mt"))
    if not any_pair and (unknown := [code for code in language_codes(codes) if code not in offered]):
        raise ParaNetError(
            f"Unknown pivot language {unknown[0]!r}; choose from {', '.join(offered)}, add it in a config, "
            "or use the opus-mt preset"
        )
    return dataclasses.replace(config, languages=codes)


def _with_own_languages(config: Config, language: str | None) -> Config | None:
    """A model that was trained here, and serves both ways, says which round trips it can make."""
    folder = Path(config.inbound.model).expanduser()
    try:
        content = json.loads((folder / "config.json").read_bytes())
    except (OSError, ValueError):  # A hub name, or a fault that loading the model will name.
        return None
    if config.outbound != config.inbound or not isinstance(content, dict) or content.get("model_type") != MODEL_TYPE:
        return None
    card = Card.parse(content, str(folder))
    chosen, pivots = card.round_trips(language)
    if not pivots:
        raise ParaNetError(
            f"{folder} translates only {listed(card.prompts)}, so it cannot make a round trip"
            f"{f' from {language}' if language else ''}; "
            "train it in both directions, or name an outbound and an inbound model in a config"
        )
    return dataclasses.replace(config, language=chosen, languages=",".join(pivots))


def run_config_file(path: Path, *arguments: str) -> Any:
    if not path.is_file():
        raise ParaNetError(f"No such config file: {path}; check the path")
    try:
        function = runpy.run_path(str(path)).get("get_config")
        if function is None:
            raise ParaNetError(f"{path} is not a config; it must define get_config()")
        return function(*arguments)
    except ParaNetError:
        raise
    except Exception as error:  # The file is the user's own program.
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else str(path)
        # ml_collections wraps a KeyError, whose suggestion is on a second line.
        cause = error.args[0] if error.args and isinstance(error.args[0], KeyError) else error
        message = " ".join(str(cause.args[0] if isinstance(cause, KeyError) and cause.args else cause).split())
        raise ParaNetError(f"{where} failed ({type(error).__name__}: {message}); mend the file") from error


def updated(settings: Settings, changes: Any, where: str = "") -> Settings:
    """A copy of a dataclass with nested changes. An unknown key or a wrong type is an error."""
    if not hasattr(changes, "items"):
        raise ParaNetError(f"Config {where.rstrip('.') or 'value'} must be a group of keys, not {changes!r}")
    known = [entry.name for entry in dataclasses.fields(settings)]  # type: ignore[arg-type]
    values = {}
    for key, value in changes.items():
        require_known(key, known, where)
        if key == "languages" and isinstance(value, list | tuple):
            value = ",".join(value)
        values[key] = _like(getattr(settings, key), value, f"{where}{key}")
    return dataclasses.replace(settings, **values)  # type: ignore[type-var]


def require_known(key: str, known: list[str], where: str) -> None:
    if key not in known:
        choices = difflib.get_close_matches(key, known, n=1) or known or [where.rstrip(".")]
        raise ParaNetError(f"Unknown config key {where}{key}; did you mean {' or '.join(choices)}?")


def _like(old: Any, value: Any, key: str) -> Any:
    if dataclasses.is_dataclass(old):
        return updated(old, value, f"{key}.")
    if isinstance(old, Mapping) and hasattr(value, "items"):
        return dict(value.items())
    if isinstance(old, tuple):
        items = [value] if isinstance(value, str) or not isinstance(value, Iterable) else value
        return tuple(_like(old[0] if old else "", item, key) for item in items)
    accepted: Any = {int: Integral, float: Real, str: (str, os.PathLike)}.get(type(old), type(old))
    if not isinstance(value, accepted):
        raise ParaNetError(f"{key} must be of type {type(old).__name__}, not {value!r}")
    return type(old)(value)
