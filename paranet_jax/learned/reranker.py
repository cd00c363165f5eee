"""Reordering the mixture's K-best paraphrases by their predicted iBLEU (Mallinson et al. 2017, §4.6)."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from jaxtyping import Float

from paranet_jax.errors import ParaNetError, require_count
from paranet_jax.job import MAX_BEAM
from paranet_jax.learned.candidates import Candidates, candidate_table
from paranet_jax.learned.fitted import FEWEST_EXAMPLES, Fitted, check_forest
from paranet_jax.learned.needs import record_needs
from paranet_jax.learned.regression import Regressor, held_out
from paranet_jax.learned.scorer import VALIDATION_TREES
from paranet_jax.pivoting.paranet import ParaNet
from paranet_jax.pivoting.paraphrases import Paraphrase, Paraphrases
from paranet_jax.text.bleu import ibleu
from paranet_jax.text.spans import Keep
from paranet_jax.translation.windows import each_text, in_windows

LEAF = 10


class Reranker(Fitted):
    """Paraphrases in the manner of a set of references. Make one with `Reranker.fit` or `Reranker.load`."""

    _kind = "reranker"

    @classmethod
    def fit(
        cls,
        net: ParaNet,
        sources: Iterable[str],
        references: Iterable[str | Iterable[str]],
        *,
        candidates: int = 8,
        trees: int = 1000,
        seed: int = 0,
        progress: bool = True,
    ) -> "Reranker":
        """Each source has one reference or several. `candidates` is the length of the list that is reordered."""
        check_forest(trees, seed)
        require_count("candidates", candidates, MAX_BEAM)
        texts = list(each_text(sources, "sources"))
        wanted = [list(each_text(own, f"references[{index}]")) for index, own in enumerate(references)]
        if len(texts) != len(wanted) or not all(wanted):
            raise ParaNetError(
                f"There are {len(texts)} sources but {sum(map(bool, wanted))} have references; give each one or more"
            )

        pool = Candidates(net, candidates)

        def work(window: list[str]) -> Iterable[tuple[int, tuple[Paraphrases, np.ndarray]]]:
            lists = pool.draw(window)
            return enumerate(zip(lists, candidate_table(net, lists), strict=True))

        drawn = zip(in_windows(texts, pool.window, str, work, progress), wanted, strict=True)
        examples = [(found, table, own) for (found, table), own in drawn if len(found) > 1]
        if len({found.source for found, _, _ in examples}) < FEWEST_EXAMPLES:
            raise ParaNetError(
                f"Only {len(examples)} sources have several paraphrases to order; fitting needs {FEWEST_EXAMPLES}, "
                "and works best with hundreds"
            )
        values = [np.array([ibleu(one.text, found.source, own) for one in found]) for found, _, own in examples]
        # Sources differ far more than the candidates of one source, and only the latter matters.
        table, targets = np.concatenate([own for _, own, _ in examples]), np.concatenate([v - v.mean() for v in values])
        groups = [found.source for found, _, _ in examples for _ in found]
        predicted = _split(held_out(table, targets, groups, min(trees, VALIDATION_TREES), seed, LEAF), values)
        validation = {
            "first": float(np.mean([own[0] for own in values])),
            "reranked": float(np.mean([own[guess.argmax()] for own, guess in zip(values, predicted, strict=True)])),
        }
        description = record_needs(net, cls._kind, False) | {"validation": validation, "candidates": int(candidates)}
        return cls(net, Regressor.fit(table, targets, trees, seed, LEAF), description)

    @property
    def candidates(self) -> int:
        """The length of the lists that it was fitted to reorder."""
        return self._description["candidates"]

    def paraphrase(
        self,
        texts: Iterable[str],
        n: int = 3,
        *,
        keep: Keep | Iterable[Keep] = (),
        avoid: str | Iterable[str] = (),
        progress: bool = True,
    ) -> list[Paraphrases]:
        """As `ParaNet.paraphrase`, with the same guarantees. A score is that of a `raw` output."""
        return list(self.iter_paraphrase(texts, n, keep=keep, avoid=avoid, progress=progress))

    def iter_paraphrase(
        self,
        texts: Iterable[str],
        n: int = 3,
        *,
        keep: Keep | Iterable[Keep] = (),
        avoid: str | Iterable[str] = (),
        progress: bool = True,
    ) -> Iterator[Paraphrases]:
        """`paraphrase` for inputs of any size."""
        require_count("n", n, MAX_BEAM)
        pool = Candidates(self.net, max(n, self.candidates), keep, avoid)

        def work(window: list[str]) -> Iterable[tuple[int, Paraphrases]]:
            lists = pool.draw(window)
            return enumerate(map(self._reordered, lists, candidate_table(self.net, lists), [n] * len(lists)))

        return in_windows(texts, pool.window, str, work, progress)

    def _reordered(self, found: Paraphrases, table: np.ndarray, n: int) -> Paraphrases:
        results = Paraphrases(found.source, found.warnings, found.pivots)
        if len(table):
            order = np.argsort(-self._predict(table), kind="stable")[:n]
            results += [Paraphrase(found[index].text, float(np.exp(table["token_mix"][index]))) for index in order]
        else:
            results += found[:n]
        if found.pivots and len(results) < n:
            results.warnings.append(f"found {len(results)} of {n} paraphrases")
        return results


def _split(values: Float[np.ndarray, "row"], like: Sequence[np.ndarray]) -> list[np.ndarray]:
    return np.split(values, np.cumsum([len(own) for own in like[:-1]]))
