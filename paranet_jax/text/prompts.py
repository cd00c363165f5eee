"""How a model is told which way to translate."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field

from paranet_jax.card import listed
from paranet_jax.config import DEFAULT_PROMPT
from paranet_jax.errors import ParaNetError

LANGUAGES = {
    "de": "German",
    "en": "English",
    "es": "Spanish",
    "fr": "French",
    "it": "Italian",
    "nl": "Dutch",
    "pt": "Portuguese",
    "ro": "Romanian",
}
"""Those that T5's vocabulary can mostly spell."""


def fill_prompt(template: str, source: str, target: str) -> str:
    """Put the languages' English names in place of `{source}` and `{target}`."""
    for slot, code in (("{source}", source), ("{target}", target)):
        if slot in template:
            if code not in LANGUAGES:
                raise ParaNetError(
                    f"Unknown language {code!r}; choose from {', '.join(LANGUAGES)}, or give a prompt that names it"
                )
            template = template.replace(slot, LANGUAGES[code])
    return template


@dataclass(frozen=True)
class Prompts:
    """The (source, target) directions that a model knows."""

    own: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """The prompts that it was trained with here. They take the place of the default."""
    listed: tuple[tuple[str, str], ...] = ()
    """The only directions that a hub checkpoint was trained on, where that is known."""
    general: bool = True
    """Whether it reads prompts in words, and so can be asked for any direction."""

    def reads(self, language: str) -> bool:
        """Whether it is known to have been trained on sources in the language."""
        return self.general or any(source == language for source, _ in self.own)

    def fill(self, name: str, template: str, source: str, target: str) -> str:
        if template == DEFAULT_PROMPT:
            if (source, target) in self.own:
                return self.own[source, target]
            if not self.general:
                raise ParaNetError(f"{name} does not translate {source} to {target}; choose from {listed(self.own)}")
            if (known := self.listed or tuple(self.own)) and (source, target) not in known:
                message = f"{name} lists only {listed(known)}, so {source} to {target} may give nonsense"
                logging.getLogger("paranet_jax").warning(message)
        return fill_prompt(template, source, target)
