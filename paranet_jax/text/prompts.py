"""How a T5 model is told which way to translate."""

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
