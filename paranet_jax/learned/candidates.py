"""The lists that a reranker orders, and their features."""

from collections.abc import Iterable, Sequence

import numpy as np

from paranet_jax.learned.features import as_table, candidate_features
from paranet_jax.pivoting.pairs.batches import fits
from paranet_jax.pivoting.paranet import ParaNet, routes_of
from paranet_jax.pivoting.paraphrases import Paraphrases
from paranet_jax.pivoting.routes import MAX_SOURCE_TOKENS
from paranet_jax.text.bleu import bleu
from paranet_jax.text.passage import Reader
from paranet_jax.text.spans import Keep
from paranet_jax.text.wording import wording

_ROWS_PER_CANDIDATE = 8
_RELATIVE = (
    "token_mix",
    "token_mix_total",
    "language_model_total",
    "cross_likelihood",
    "match_score",
    "self_bleu",
    "consensus",
    "expected_ibleu",
    "length_ratio",
)


class Candidates:
    """The mixture's K-best list, less those that copy the source or break a guarantee.

    The ordinary paraphraser serves where none is left, and for texts that are more than one plain sentence.
    """

    def __init__(
        self, net: ParaNet, count: int, keep: Keep | Iterable[Keep] = (), avoid: str | Iterable[str] = ()
    ) -> None:
        routes = routes_of(net)
        self._net, self._count = net, count
        self._reader = Reader(routes.inbound[0].tokenizer, routes.config.language, MAX_SOURCE_TOKENS, keep, avoid)
        self.window = routes.inbound_hardware.window(count * _ROWS_PER_CANDIDATE)

    def draw(self, texts: Sequence[str]) -> list[Paraphrases]:
        net, reader = self._net, self._reader
        raw = net.paraphrase(filter(self._is_plain, dict.fromkeys(texts)), self._count, raw=True, progress=False)
        lists = {found.source: sound for found in raw if (sound := self._sound(found))}
        rest = [text for text in dict.fromkeys(texts) if text not in lists]
        for found in net.paraphrase(rest, self._count, keep=reader.keep, avoid=reader.avoid, progress=False):
            found.warnings = [warning for warning in found.warnings if not warning.startswith("found ")]
            lists[found.source] = found
        return [lists[text] for text in texts]

    def _is_plain(self, text: str) -> bool:
        parts = self._reader.read(text).parts
        sentence = parts[0].sentence if len(parts) == 1 else None
        return sentence is not None and sentence.text == text and sentence.style != "upper"

    def _sound(self, found: Paraphrases) -> Paraphrases:
        source, reader = found.source, self._reader
        results, seen = Paraphrases(source, (), found.pivots), {wording(source), ""}
        for one in [] if found.warnings else found:
            if wording(one.text) not in seen and reader.may_become(source, one.text) and not reader.avoided(one.text):
                seen.add(wording(one.text))
                results.append(one)
        return results


def candidate_table(net: ParaNet, lists: Sequence[Paraphrases]) -> list[np.ndarray]:
    """A record for each candidate. A list gets none if its texts are too long to be compared whole."""
    routes = routes_of(net)
    rated = [
        own if all(fits(routes, text) for text in (own.source, *(one.text for one in own))) else [] for own in lists
    ]
    pairs = [(found.source, one.text) for found, own in zip(lists, rated, strict=True) for one in own]
    if not pairs:
        return [np.zeros(0) for _ in lists]
    columns, tables, start = candidate_features(routes, pairs), [], 0
    for found, own in zip(lists, rated, strict=True):
        part, start = {name: values[start : start + len(own)] for name, values in columns.items()}, start + len(own)
        tables.append(_within_list(found, part) if own else np.zeros(0))
    return tables


def _within_list(found: Paraphrases, columns: dict[str, np.ndarray]) -> np.ndarray:
    texts = [one.text for one in found]
    self_bleu = np.array([bleu(text, [found.source]) for text in texts])
    consensus = np.array([np.mean([bleu(text, [other]) for other in texts if other != text] or [0]) for text in texts])
    columns |= {"rank": np.arange(len(texts), dtype=float), "self_bleu": self_bleu, "consensus": consensus}
    columns["expected_ibleu"] = consensus - self_bleu / 2
    return as_table(columns | {f"relative_{name}": columns[name] - columns[name].mean() for name in _RELATIVE})
