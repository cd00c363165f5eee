"""The config.json of a model that was trained here. Reading it needs no JAX."""

import dataclasses
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from paranet_jax.errors import ParaNetError, require_version

MODEL_TYPE = "paranet"
FORMAT_VERSION = 1

_MOST_LISTED = 12


@dataclass(frozen=True)
class Card:
    architecture: str
    sizes: dict[str, Any]
    prompts: dict[tuple[str, str], str]
    """What is put before a source, for each (source, target) language that the model was trained on."""
    pretrained: bool = False
    """Whether it comes from a hub checkpoint, and so may know other directions."""

    @classmethod
    def parse(cls, content: Mapping[str, Any], name: str) -> "Card":
        require_version(name, content.get("format_version"), FORMAT_VERSION)
        try:
            prompts = {(own["source"], own["target"]): own["prompt"] for own in content["directions"]}
            return cls(content["architecture"], dict(content["sizes"]), prompts, content["pretrained"])
        except (KeyError, TypeError, ValueError) as error:
            raise ParaNetError(f"config.json of {name} is damaged ({error!r}); restore the file") from error

    def as_json(self) -> str:
        content = {"model_type": MODEL_TYPE, "format_version": FORMAT_VERSION} | dataclasses.asdict(self)
        directions = [{"source": a, "target": b, "prompt": prompt} for (a, b), prompt in self.prompts.items()]
        del content["prompts"]
        return json.dumps(content | {"directions": directions}, indent=2) + "\n"

    def round_trips(self, language: str | None = None) -> tuple[str, list[str]]:
        """A language to paraphrase, and its pivot languages. By default English, else the one that has most."""
        pivots = {
            own: [b for a, b in self.prompts if a == own != b and (b, a) in self.prompts] for own, _ in self.prompts
        }
        language = language or max(
            pivots, key=lambda own: (bool(pivots[own]) and language_of(own) in ("en", "eng"), len(pivots[own]))
        )
        foreign = [own for own in pivots.get(language, []) if language_of(own) != language_of(language)]
        return language, foreign or pivots.get(language, [])


def language_of(code: str) -> str:
    """A version's code, such as en-kjv, starts with its language."""
    return code.partition("-")[0]


def short_code(code: str) -> str:
    """en for EN, for eng, and for a version such as en-kjv."""
    import langcodes

    code = language_of(code).lower()
    return (langcodes.get(code).language or code) if len(code) == 3 and langcodes.tag_is_valid(code) else code


def listed(directions: Collection[tuple[str, str]]) -> str:
    if len(directions) > _MOST_LISTED:
        codes = dict.fromkeys(code for pair in directions for code in pair)
        return f"{len(directions)} directions between {', '.join(codes)}"
    return ", ".join(" to ".join(pair) for pair in directions)
