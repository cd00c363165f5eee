"""ParaStat's phrase tables and language models, and round trips through them (Mallinson et al. 2017, §4.2)."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from paranet_jax.checkpoints.lexicons import FORMAT_VERSION, PHRASES, find_lexicons, lexicon_for, read_versioned
from paranet_jax.config import language_codes
from paranet_jax.errors import ParaNetError
from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.remote import local, published
from paranet_jax.smt import decoder
from paranet_jax.smt.corpus import detokenise, escaped, tokenise, unescaped
from paranet_jax.smt.decoder import Decoder, Derivation
from paranet_jax.smt.language_model import LanguageModel
from paranet_jax.smt.mert import FeatureWeights
from paranet_jax.smt.phrases import Phrase, read_phrase_table
from paranet_jax.storage import file_digest, write_json
from paranet_jax.text.languages import short_code
from paranet_jax.text.metrics import bleu

FEATURES = ("pivot_sum", "self_bleu", *decoder.FEATURES)
"""Eq. 9's log-probability, likeness to the source, and the features of the best back-translation."""
UNTUNED = np.eye(len(FEATURES))[0]
"""Eq. 9 alone."""


class PhraseRoute(NamedTuple):
    out: Decoder
    back: Decoder


class PhrasePivot(NamedTuple):
    language: str
    words: Phrase
    weight: float

    def shown(self) -> Pivot:
        return Pivot(self.language, unescaped_text(self.words), self.weight)


class Candidate(NamedTuple):
    text: str
    features: Float[np.ndarray, "feature"]


def unescaped_text(words: Phrase) -> str:
    return detokenise([unescaped(word) for word in words])


class PhraseRoutes:
    def __init__(self, by_language: Mapping[str, PhraseRoute], pivots: int, beam: int) -> None:
        self.by_language, self.pivots, self.beam = by_language, pivots, beam
        self.table = next(iter(by_language.values())).out.table
        self.paths = lru_cache(2**12)(self._paths)

    def words(self, text: str) -> Phrase:
        """As in the tables: a spelling that they lack is tried in another case. The first word prefers lower case."""
        table, found = self.table, []
        for place, word in enumerate(tokenise(text)):
            spellings = [escaped(spelling) for spelling in (word, word.lower(), word.capitalize())]
            order = (1, 0, 2) if place == 0 else (0, 1, 2) if word.isupper() or word.islower() else (0, 1)
            found.append(next((spellings[i] for i in order if spellings[i] in table), spellings[0]))
        return tuple(found)

    def _paths(self, words: Phrase) -> list[PhrasePivot]:
        """Languages get equal shares, and within one the K best are normalised."""
        return [
            PhrasePivot(code, found.words, math.exp(log_prob) / len(self.by_language))
            for code, route in self.by_language.items()
            for found, log_prob in _normalised(route.out.translate(words, self.pivots))
        ]

    def candidates(self, text: str, n: int = 1) -> list[Candidate]:
        """All pivots' lists, pooled. Each list is normalised too."""
        by_output: dict[str, list[tuple[float, Derivation]]] = defaultdict(list)
        for language, words, weight in self.paths(self.words(text)):
            for found, log_prob in _normalised(self.by_language[language].back.translate(words, max(n, self.beam))):
                output = unescaped_text(found.words)
                output = output[0].upper() + output[1:] if text.lstrip()[0].isupper() else output
                by_output[output].append((math.log(weight) + log_prob, found))
        candidates = []
        for output, derivations in by_output.items():
            pivot_sum, best = np.logaddexp.reduce([log for log, _ in derivations]), max(derivations)[1]
            candidates.append(Candidate(output, np.array([pivot_sum, bleu(output, [text]), *best.features])))
        return candidates

    def inward(self, paths: Sequence[PhrasePivot], target: Phrase) -> float:
        """Eq. 9."""
        logs = [math.log(weight) + self.by_language[code].back.log_prob(words, target) for code, words, weight in paths]
        return float(np.logaddexp.reduce(logs))

    def outward(self, paths: Sequence[PhrasePivot], source: Phrase) -> list[float]:
        """Each pivot's log-probability as a translation of the source."""
        return [self.by_language[code].out.log_prob(source, words) for code, words, _ in paths]

    def united(self, source: Phrase, other: Phrase) -> list[PhrasePivot]:
        """Both texts' pivots, weighed as translations of the source."""
        pooled = sorted({path._replace(weight=0) for path in self.paths(source) + self.paths(other)})
        logs, codes = np.array(self.outward(pooled, source)), np.array([path.language for path in pooled])
        for code in self.by_language:
            logs[codes == code] -= np.logaddexp.reduce(logs[codes == code]) + math.log(len(self.by_language))
        weights = map(math.exp, logs)
        return [path._replace(weight=weight) for path, weight in zip(pooled, weights, strict=True) if weight]


def _normalised(found: Sequence[Derivation]) -> list[tuple[Derivation, float]]:
    total = np.logaddexp.reduce([derivation.score for derivation in found])
    return [(derivation, derivation.score - total) for derivation in found]


@dataclass
class Lexicons:
    language: str
    by_language: dict[str, PhraseRoute]
    fingerprints: dict[str, str]
    weights_file: Path
    weights: FeatureWeights

    @classmethod
    def read(
        cls, folder: str | os.PathLike[str], language: str | None, languages: str | Iterable[str] | None
    ) -> "Lexicons":
        lexicons = find_lexicons(folder)
        if unnamed := [lexicon.folder for lexicon in lexicons if not lexicon.source]:
            raise ParaNetError(f"The languages of {unnamed[0]} are not known; rename it for them, such as fr-en")
        uses = list(dict.fromkeys(code for lexicon in lexicons for code in (lexicon.source, lexicon.target)))
        language = language or next((code for code in uses if short_code(code) == "en"), "en")
        offered = {code: found for code in uses if (found := lexicon_for(lexicons, language, code))}
        codes = list(offered) if languages is None else language_codes(languages)
        if missing := [code for code in codes or ["any other"] if code not in offered]:
            raise ParaNetError(
                f"{folder} has no lexicon between {language} and {missing[0]}; add one, or give the texts' language"
            )

        digest, models = cache(file_digest), dict[str, LanguageModel]()
        by_language, fingerprints = {}, {}
        for code in codes:
            lexicon, order = offered[code][0], -1 if offered[code][1] else 1
            paths = [lexicon.file(name) for name in (PHRASES, *("source.arpa", "target.arpa")[::order])]
            for path in paths[1:]:  # The lexicons of one corpus have the same model of their common language.
                models[digest(path)] = models.get(digest(path)) or LanguageModel(path)
            out, back = read_phrase_table(paths[0])[::order]
            by_language[code] = PhraseRoute(
                Decoder(out, models[digest(paths[2])]), Decoder(back, models[digest(paths[1])])
            )
            fingerprints[code] = "".join(digest(path)[:4] for path in paths)
        path = Path(folder).expanduser() / f"weights.{language}.json"
        weights = _read_weights(copy) if (copy := local(path)).exists() else UNTUNED
        return cls(language, by_language, fingerprints, path, weights)

    def save_weights(self) -> None:
        weights = dict(zip(FEATURES, self.weights.tolist(), strict=True))
        with published(self.weights_file) as path:
            write_json(path, {"format_version": FORMAT_VERSION, "weights": weights})


def _read_weights(path: Path) -> FeatureWeights:
    content = read_versioned(path)
    try:
        return np.asarray_chkfinite([float(content["weights"][name]) for name in FEATURES])
    except (LookupError, TypeError, ValueError) as error:
        raise ParaNetError(f"{path} is damaged ({error!r:.80}); delete it, or tune again") from error
