"""What a reranker adds to the mixture's own order (Mallinson et al. 2017, Table 6)."""

from collections.abc import Mapping, Sequence

from paranet_jax.evaluation.generation import Example
from paranet_jax.evaluation.intervals import Estimate, estimate
from paranet_jax.learned.candidates import Candidates
from paranet_jax.learned.reranker import Reranker
from paranet_jax.text.bleu import ibleu


def measure(reranker: Reranker, examples: Sequence[Example]) -> list[dict[str, float]]:
    """Each sentence's iBLEU. The first hypothesis is that of the K-best list, before any is dropped.

    The reranker also copies the source's case, so the first hypothesis is given with that alone too.
    """
    net, sources, count = reranker.net, [example.source for example in examples], reranker.candidates
    searched, reordered = net.paraphrase(sources, count, raw=True), reranker.paraphrase(sources, 1)
    drawer, rows = Candidates(net, count), []
    for (source, references), raw, ordered in zip(examples, searched, reordered, strict=True):
        first, best = (own[0].text if own else "" for own in (raw, ordered))
        sentence = drawer.plain_sentence(source)
        texts = {
            "copy": source,
            "first": first,
            "recased": sentence.cased(first) if sentence else first,
            "reranked": best,
        }
        row = {name: ibleu(text, source, references) for name, text in texts.items()}
        rows.append(row | {"gain": row["reranked"] - row["first"]})
    return rows


def summarise(rows: Sequence[Mapping[str, float]]) -> dict[str, Estimate | None]:
    return {key: estimate([row[key] for row in rows]) for key in rows[0]}
