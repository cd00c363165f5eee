"""The lists that a reranker orders, and their features."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from paranet_jax.config import Candidates
from paranet_jax.learned.features import Columns, as_table, candidate_features
from paranet_jax.learned.phrasing import Drafts, Phrasing
from paranet_jax.paranet import ParaNet, require_paranet
from paranet_jax.paraphrasing.candidates import back_translations
from paranet_jax.paraphrasing.results import Paraphrase, Paraphrases
from paranet_jax.text.edits import partly_undone
from paranet_jax.text.metrics import bleu
from paranet_jax.text.passages import PassageReader
from paranet_jax.text.sentences import Sentence
from paranet_jax.text.spans import Keep
from paranet_jax.text.words import wording

_ROWS_PER_CANDIDATE = 8
_BIASED = Candidates(lone_pivots=1, mixture=True, samples=0)
_DIVERSITY = 0.4
_NUMERAL = re.compile(r"(?<!\w)\d+(?:(?:[.,:–-]| (?=\d{3}(?!\d)))\d+)*(?:st|nd|rd|th)?(?!\w)")
_RELATIVE = (
    "token_mix",
    "token_mix_total",
    "language_model_total",
    "cross_likelihood",
    "match_score",
    "self_bleu",
    "expected_ibleu",
    "length_ratio",
)


class CandidatePool(NamedTuple):
    drafts: Drafts
    found: Paraphrases
    """The drafts that keep the guarantees, and so may be given out."""


class Finalists(NamedTuple):
    """The best of a pool by expected iBLEU, best first."""

    found: Paraphrases
    expected: Float[np.ndarray, "text"]

    @classmethod
    def of(cls, pool: CandidatePool, phrasing: Phrasing, count: int) -> "Finalists":
        expected = phrasing.expected_ibleu(pool.drafts, [paraphrase.text for paraphrase in pool.found])
        distinct: dict[str, int] = {}
        for index in np.argsort(-expected, kind="stable"):
            distinct.setdefault(wording(pool.found[index].text), index)
        order = list(distinct.values())[:count]
        found = Paraphrases(pool.found.source, pool.found.warnings, pool.found.pivots)
        found += [pool.found[index] for index in order]
        return cls(found, expected[order])


class CandidateDrawer:
    """The mixture's K-best list and, as its members differ little, the beams of searches biased away from the source.

    Those that break a guarantee are mended, and copies are dropped. The ordinary paraphraser serves where none is
    left, and for texts that are more than one plain sentence.
    """

    def __init__(
        self, net: ParaNet, count: int, keep: Keep | Iterable[Keep] = (), avoid: str | Iterable[str] = ()
    ) -> None:
        self._routes, self._count = require_paranet(net).routes, count
        self._net = ParaNet(self._routes)  # It paraphrases by pivots, whatever `net` does.
        self._reader = net.reader(keep, avoid)
        self.window = net.routes.inbound_hardware.window(count * _ROWS_PER_CANDIDATE)

    def draw(self, texts: Sequence[str]) -> list[CandidatePool]:
        reader = self._reader
        pools = self._search({text: sentence for text in texts if (sentence := self.plain_sentence(text))})
        rest = [text for text in dict.fromkeys(texts) if text not in pools or not pools[text].found]
        for found in self._net.paraphrase(rest, self._count, keep=reader.keep, avoid=reader.avoid, progress=False):
            found.warnings = [warning for warning in found.warnings if not warning.startswith("found ")]
            source, outputs = found.source, [paraphrase.text for paraphrase in found]
            drafts = pools[source].drafts if source in pools else Drafts(source, outputs, outputs)
            pools[source] = CandidatePool(drafts, found)
        return [pools[text] for text in texts]

    def plain_sentence(self, text: str) -> Sentence | None:
        parts = self._reader.read(text).parts
        sentence = parts[0].sentence if len(parts) == 1 else None
        plain = sentence and sentence.text == text and sentence.style != "upper" and self._net.fits(text)
        return sentence if plain else None

    def _search(self, sentences: dict[str, Sentence]) -> dict[str, CandidatePool]:
        read = [sentence.shown if _stand_ins(sentence) else text for text, sentence in sentences.items()]
        k_best = self._net.paraphrase(read, self._count, raw=True, progress=False)
        lists = {
            sentence: raw for sentence, raw in zip(sentences.values(), k_best, strict=True) if raw and not raw.warnings
        }
        pivots = {sentence: raw.pivots for sentence, raw in lists.items()}
        biased, pools = back_translations(self._routes, _BIASED, pivots, _DIVERSITY, self._reader.avoid, None), {}
        for sentence, raw in lists.items():
            searches = ([paraphrase.text for paraphrase in raw], sorted(biased[sentence]))
            drafts = Drafts(sentence.text, *([restored(sentence, text) for text in texts] for texts in searches))
            found = Paraphrases(sentence.text, (), raw.pivots)
            # Only the finalists are scored.
            found += [Paraphrase(text, np.nan) for text in self._sound(drafts)]
            pools[sentence.text] = CandidatePool(drafts, found)
        return pools

    def _sound(self, drafts: Drafts) -> list[str]:
        source, reader = drafts.source, self._reader
        texts = dict.fromkeys(mended(reader, source, text) for text in dict.fromkeys([*drafts.k_best, *drafts.biased]))
        worthless, fits = {wording(source), ""}, self._net.fits
        return [text for text in texts if wording(text) not in worthless and not reader.avoided(text) and fits(text)]


def _stand_ins(sentence: Sentence) -> dict[str, str]:
    """The span that each stands for, such as "Kašpar" for "Kaspar"."""
    return {span.stand_in: sentence.text[span.start : span.end] for span in sentence.spans if span.stand_in}


def restored(sentence: Sentence, text: str) -> str:
    """A back-translation in the source's case, with the source's spans in place of their stand-ins."""
    spans, text = {sentence.cased(shown): span for shown, span in _stand_ins(sentence).items()}, sentence.cased(text)
    if choices := "|".join(map(re.escape, sorted(spans, key=len, reverse=True))):
        text = re.sub(rf"(?<!\w)(?:{choices})(?!\w)", lambda match: spans[match[0]], text)
    return _with_numerals_of(sentence.text, text)


def _with_numerals_of(source: str, text: str) -> str:
    """Pivots turn "4,500" into "4 500" and "25" into "25th". Mending that would take back the words around them too."""
    spellings: dict[tuple[str, ...], set[str]] = {}
    for match in _NUMERAL.finditer(source):
        spellings.setdefault(tuple(re.findall(r"\d+", match[0])), set()).add(match[0])

    def respelled(match: re.Match[str]) -> str:
        known = spellings.get(tuple(re.findall(r"\d+", match[0])), ())
        return min(known) if len(known) == 1 else match[0]

    return _NUMERAL.sub(respelled, text)


def mended(reader: PassageReader, source: str, text: str) -> str:
    """`text`, with the source's words back where it breaks a guarantee. At worst, that is the source."""
    wanted = reader.protected(source)

    def faults(repair: str) -> int:
        found = reader.protected(repair)
        return (found != wanted) + len(set(found) ^ set(wanted)) + (not reader.language.is_sound(source, repair))

    count = faults(text)
    while not reader.may_become(source, text):
        repairs = ((faults(repair), -bleu(repair, [text]), repair) for repair in partly_undone(source, text))
        fewest, _, text = min(repairs, default=(count, 0, text))
        if fewest >= count:
            return source
        count = fewest
    return text


def candidate_table(net: ParaNet, lists: Sequence[Finalists]) -> list[np.ndarray]:
    """A record for each candidate. A list gets none if its texts are too long to be compared whole."""
    rated = [[(found.source, paraphrase.text) for paraphrase in found] for found, _ in lists]
    rated = [pairs if all(net.fits(text) for text in chain(*pairs)) else [] for pairs in rated]
    if not any(rated):
        return [np.zeros(0) for _ in lists]
    columns, tables, start = candidate_features(net.routes, list(chain(*rated))), [], 0
    for finalists, pairs in zip(lists, rated, strict=True):
        part = {name: values[start : start + len(pairs)] for name, values in columns.items()}
        tables.append(_within_list(finalists, part) if pairs else np.zeros(0))
        start += len(pairs)
    return tables


def _within_list(finalists: Finalists, columns: Columns) -> np.ndarray:
    found, expected = finalists
    columns |= {
        "self_bleu": np.array([bleu(output.text, [found.source]) for output in found]),
        "expected_ibleu": expected,
    }
    return as_table(columns | {f"relative_{name}": columns[name] - columns[name].mean() for name in _RELATIVE})
