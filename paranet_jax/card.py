"""The config.json of a model that was trained here. Reading it needs no JAX."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from paranet_jax.errors import ParaNetError

MODEL_TYPE = "paranet"
FORMAT_VERSION = 1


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
        if content.get("format_version") != FORMAT_VERSION:
            raise ParaNetError(
                f"{name} has format version {content.get('format_version')!r}, and this release reads "
                f"{FORMAT_VERSION}; upgrade paranet-jax"
            )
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

    def round_trips(self) -> tuple[str, list[str]]:
        """The language to paraphrase, and its pivot languages. English if it has any, else the one with most."""
        pivots = {
            own: [b for a, b in self.prompts if a == own != b and (b, a) in self.prompts] for own, _ in self.prompts
        }
        language = "en" if pivots.get("en") else max(pivots, key=lambda own: len(pivots[own]))
        return language, pivots[language]


def listed(directions: Iterable[tuple[str, str]]) -> str:
    return ", ".join(" to ".join(pair) for pair in directions)
