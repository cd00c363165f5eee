"""How a Marian model is told which way to translate."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import langcodes

from paranet_jax.config import DEFAULT_PROMPT
from paranet_jax.errors import ParaNetError
from paranet_jax.text.marian_tokenizer import TARGET_TOKEN
from paranet_jax.text.prompts import Prompts
from paranet_jax.text.tokenizer import TAG_MARK

_SAME_LANGUAGE = 5
"""The distance up to which two codes name one language, such as no and nob."""
_MOST_LISTED = 40


@dataclass(frozen=True)
class TargetTokens(Prompts):
    """A model for one pair needs no prompt. One with several targets needs a token such as `>>fra<<`."""

    general: bool = False
    targets: tuple[str, ...] = ()
    """The codes in its tokens."""
    declared: tuple[str, str] = ("", "")
    """The source and the target in its tokenizer_config.json. Either may be a group, or missing."""

    def fill(self, name: str, template: str, source: str, target: str) -> str:
        if template == DEFAULT_PROMPT:
            if self.own:
                return super().fill(name, template, source, target)
            if not (_may_be(self.declared[0], source) and (self.targets or _may_be(self.declared[1], target))):
                raise ParaNetError(
                    f"{name} translates {' to '.join(self.declared)}, not {source} to {target}; "
                    "give a model for that direction"
                )
            return self.for_target(name, target)
        prompt = template.replace("{source}", source).replace("{target}", target)
        if not (token := TARGET_TOKEN.match(prompt)):
            return prompt
        if token[1] not in self.targets:
            raise self._unknown(name, token[1])
        return f"{TAG_MARK}{token[0]} {prompt[token.end() :].lstrip()}"

    def for_target(self, name: str, target: str) -> str:
        """`target` may be the token's own code, or another for its language: fr finds `>>fra<<`."""
        if not self.targets:
            return ""
        if not (code := target if target in self.targets else _closest(target, self.targets)):
            raise self._unknown(name, target)
        return f"{TAG_MARK}>>{code}<< "

    def _unknown(self, name: str, target: str) -> ParaNetError:
        choices = ", ".join(sorted(self.targets)[:_MOST_LISTED]) + ", …" * (len(self.targets) > _MOST_LISTED)
        remedy = f"choose from {choices}" if choices else "it has one target language, so give no prompt"
        return ParaNetError(f"{name} has no target token for {target!r}; {remedy}")


def target_languages(pieces: Iterable[str]) -> tuple[str, ...]:
    return tuple(match[1] for match in map(TARGET_TOKEN.fullmatch, pieces) if match)


def _closest(code: str, offered: Sequence[str]) -> str | None:
    valid = list(filter(langcodes.tag_is_valid, offered))
    return langcodes.closest_supported_match(code, valid, _SAME_LANGUAGE) if langcodes.tag_is_valid(code) else None


def _may_be(declared: str, asked: str) -> bool:
    """Only codes with a two-letter form are compared, because a longer one may be a group, such as roa."""
    if not (langcodes.tag_is_valid(declared) and langcodes.tag_is_valid(asked)):
        return True
    theirs, ours = (langcodes.get(code).prefer_macrolanguage().language or "" for code in (declared, asked))
    return len(theirs) != 2 or len(ours) != 2 or bool(_closest(ours, [theirs]))
