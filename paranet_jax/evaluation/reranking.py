"""What a reranker adds to the mixture's own order (Mallinson et al. 2017, Table 6)."""

from collections.abc import Mapping, Sequence

from paranet_jax.evaluation.generation import Example
from paranet_jax.evaluation.intervals import Estimate, estimate
from paranet_jax.learned.reranker import Reranker
from paranet_jax.text.bleu import ibleu


def measure(reranker: Reranker, examples: Sequence[Example]) -> list[dict[str, float]]:
    """Each sentence's iBLEU. The first hypothesis is that of the same search, before any is dropped."""
    sources, count = [example.source for example in examples], reranker.candidates
    searched, reordered = reranker.net.paraphrase(sources, count, raw=True), reranker.paraphrase(sources, count)
    rows = []
    for (source, references), raw, ordered in zip(examples, searched, reordered, strict=True):
        first, values = ([ibleu(one.text, source, references) for one in own] or [0.0] for own in (raw[:1], ordered))
        row = {"copy": ibleu(source, source, references), "first": first[0], "reranked": values[0]}
        rows.append(row | {"gain": values[0] - first[0], "oracle": max(values)})
    return rows


def summarise(rows: Sequence[Mapping[str, float]]) -> dict[str, Estimate | None]:
    return {key: estimate([row[key] for row in rows]) for key in rows[0]}
