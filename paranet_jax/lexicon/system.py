"""What a ParaStat is made of: a phrase table and two language models for each pivot language, and its weights."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from paranet_jax.caches import file_digest
from paranet_jax.card import short_code
from paranet_jax.config import language_codes
from paranet_jax.errors import ParaNetError
from paranet_jax.lexicon.decoder import Decoder
from paranet_jax.lexicon.folders import FORMAT_VERSION, PHRASES, find_lexicons, lexicon_for, read_versioned
from paranet_jax.lexicon.language_model import LanguageModel
from paranet_jax.lexicon.mert import Weights
from paranet_jax.lexicon.pivoting import FEATURES, Way
from paranet_jax.lexicon.tables import read_phrase_table

UNTUNED = np.eye(len(FEATURES))[0]
"""Eq. 9 alone."""


@dataclass
class System:
    language: str
    ways: dict[str, Way]
    fingerprints: dict[str, str]
    weights_file: Path
    weights: Weights

    @classmethod
    def read(
        cls, folder: str | os.PathLike[str], language: str | None, languages: str | Iterable[str] | None
    ) -> "System":
        lexicons = find_lexicons(folder)
        if unnamed := [own.folder for own in lexicons if not own.source]:
            raise ParaNetError(f"The languages of {unnamed[0]} are not known; rename it for them, such as fr-en")
        uses = list(dict.fromkeys(code for own in lexicons for code in (own.source, own.target)))
        language = language or next((code for code in uses if short_code(code) == "en"), "en")
        offered = {code: own for code in uses if (own := lexicon_for(lexicons, language, code))}
        codes = list(offered) if languages is None else language_codes(languages)
        if missing := [code for code in codes or ["any other"] if code not in offered]:
            raise ParaNetError(
                f"{folder} has no lexicon between {language} and {missing[0]}; add one, or give the texts' language"
            )

        digest, models = cache(file_digest), dict[str, LanguageModel]()
        ways, fingerprints = {}, {}
        for code in codes:
            lexicon, order = offered[code][0], -1 if offered[code][1] else 1
            paths = [lexicon.file(name) for name in (PHRASES, *("source.arpa", "target.arpa")[::order])]
            for path in paths[1:]:  # The lexicons of one corpus have the same model of their common language.
                models[digest(path)] = models.get(digest(path)) or LanguageModel(path)
            out, back = read_phrase_table(paths[0])[::order]
            ways[code] = Way(Decoder(out, models[digest(paths[2])]), Decoder(back, models[digest(paths[1])]))
            fingerprints[code] = "".join(digest(path)[:4] for path in paths)
        path = Path(folder).expanduser() / f"weights.{language}.json"
        return cls(language, ways, fingerprints, path, _read_weights(path) if path.exists() else UNTUNED)

    def save_weights(self) -> None:
        weights = dict(zip(FEATURES, self.weights.tolist(), strict=True))
        content = {"format_version": FORMAT_VERSION, "weights": weights}
        (draft := self.weights_file.with_suffix(".partial")).write_text(json.dumps(content, indent=2) + "\n")
        draft.replace(self.weights_file)


def _read_weights(path: Path) -> Weights:
    content = read_versioned(path)
    try:
        return np.asarray_chkfinite([float(content["weights"][name]) for name in FEATURES])
    except (LookupError, TypeError, ValueError) as error:
        raise ParaNetError(f"{path} is damaged ({error!r:.80}); delete it, or tune again") from error
