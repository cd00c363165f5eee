"""Reordering the mixture's K-best paraphrases by their predicted iBLEU (Mallinson et al. 2017, §4.6)."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from jaxtyping import Float

from paranet_jax.config import MAX_BEAM
from paranet_jax.errors import ParaNetError, require_count, require_items
from paranet_jax.learned.candidates import CandidateDrawer, Finalists, candidate_table
from paranet_jax.learned.fitted import FEWEST_EXAMPLES, Fitted, check_forest, manifest_of
from paranet_jax.learned.phrasing import Phrasing
from paranet_jax.learned.regression import Regressor, held_out
from paranet_jax.learned.scorer import VALIDATION_TREES
from paranet_jax.paranet import ParaNet
from paranet_jax.paraphrasing.results import Paraphrase, Paraphrases
from paranet_jax.runtime.windows import chunks, each_text, evenly_spaced, in_windows, progress_bar
from paranet_jax.text.metrics import ibleu
from paranet_jax.text.spans import Keep
from paranet_jax.text.words import wording

LEAF = 10
_FOLDS, _BLOCK = 5, 50
_FINALISTS = 4
"""Only this many candidates of a pool get the paper's features, which take most of the time."""


class Reranker(Fitted):
    """Paraphrases in the manner of a set of references. Make one with `Reranker.fit` or `Reranker.load`."""

    _kind = "reranker"
    _other_kinds = (Phrasing,)

    @classmethod
    def fit(
        cls,
        net: ParaNet,
        sources: Iterable[str],
        references: Iterable[str | Iterable[str]],
        *,
        candidates: int = 8,
        sentences: int | None = None,
        trees: int = 1000,
        seed: int = 0,
        progress: bool = True,
    ) -> "Reranker":
        """Each source has one reference or several. `candidates` is the length of the mixture's K-best list.

        With `sentences`, only that many evenly spaced sources are paraphrased. The n-grams of all are still counted.
        """
        check_forest(trees, seed)
        require_count("candidates", candidates, MAX_BEAM)
        if sentences is not None:
            require_count("sentences", sentences)
        wanted = _by_source(sources, references)
        drawer, texts = CandidateDrawer(net, candidates), evenly_spaced(list(wanted), sentences)
        drawn = in_windows(texts, drawer.window, str, lambda window: enumerate(drawer.draw(window)), progress)
        pools = [pool for pool in drawn if len({wording(output.text) for output in pool.found}) > 1]
        _require_examples(len(pools))
        fold_of = _folds(list(wanted), [pool.found.source for pool in pools])
        folds = [{text: wanted[text] for text in wanted if fold_of[text] == number} for number in range(_FOLDS)]
        phrasing, unseen = Phrasing.fit(folds, [pool.drafts for pool in pools])
        lists = [Finalists.of(pool, unseen[fold_of[pool.found.source]], _FINALISTS) for pool in pools]
        tables: list[np.ndarray] = []
        with progress_bar(len(lists), "list", progress) as bar:
            for window in chunks(lists, drawer.window):
                tables += candidate_table(net, window)
                bar.update(len(window))

        def value(source: str, text: str) -> float:
            return ibleu(text, source, wanted[source])

        rated = [finalists for finalists, table in zip(lists, tables, strict=True) if len(table)]
        _require_examples(len(rated))
        values = [np.array([value(found.source, output.text) for output in found]) for found, _ in rated]
        regressor, trust, reranked = _fit_errors(rated, list(filter(len, tables)), values, fold_of, trees, seed)
        firsts = {pool.found.source: pool.drafts.k_best[0] for pool in pools}
        first = float(np.mean([value(found.source, firsts[found.source]) for found, _ in rated]))
        fitting = {"validation": {"first": first, "reranked": reranked}, "candidates": int(candidates), "trust": trust}
        return cls(net, manifest_of(net, cls._kind, False) | fitting, regressor, phrasing)

    @property
    def candidates(self) -> int:
        """The length of the mixture's K-best list."""
        return self._manifest["candidates"]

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
        drawer, (phrasing,) = CandidateDrawer(self.net, max(n, self.candidates), keep, avoid), self._others

        def work(window: list[str]) -> Iterable[tuple[int, Paraphrases]]:
            lists = [Finalists.of(pool, phrasing, max(n, _FINALISTS)) for pool in drawer.draw(window)]
            return enumerate(map(self._reordered, lists, candidate_table(self.net, lists), [n] * len(lists)))

        return in_windows(texts, drawer.window, str, work, progress)

    def _reordered(self, finalists: Finalists, table: np.ndarray, n: int) -> Paraphrases:
        found, expected = finalists
        results = Paraphrases(found.source, found.warnings, found.pivots)
        if len(table):
            order = np.argsort(-expected - self._manifest["trust"] * self._predict(table), kind="stable")[:n]
            results += [Paraphrase(found[index].text, float(np.exp(table["token_mix"][index]))) for index in order]
        else:
            results += found[:n]
        if found.pivots and len(results) < n:
            results.warnings.append(f"found {len(results)} of {n} paraphrases")
        return results.of(found.source)


def _by_source(sources: Iterable[str], references: Iterable[str | Iterable[str]]) -> dict[str, list[str]]:
    texts = list(each_text(sources, "sources"))
    require_items("references", references, "one or more for each source")
    wanted = [list(each_text(group, f"references[{index}]")) for index, group in enumerate(references)]
    if len(texts) != len(wanted) or not all(wanted):
        count = sum(map(bool, wanted))
        raise ParaNetError(f"There are {len(texts)} sources but {count} have references; give each one or more")
    merged: dict[str, list[str]] = {}
    for text, group in zip(texts, wanted, strict=True):
        merged.setdefault(text, []).extend(group)
    return merged


def _folds(sources: Sequence[str], drawn: Sequence[str]) -> dict[str, int]:
    """Neighbours are often from one document, so they are held out in blocks. Those are smaller if few were drawn."""
    places = {source: place for place, source in enumerate(sources)}
    for size in range(_BLOCK, 0, -1):
        if len({places[source] // size % _FOLDS for source in drawn}) == _FOLDS:
            return {source: place // size % _FOLDS for source, place in places.items()}
    return dict.fromkeys(sources, 0) | {source: place % _FOLDS for place, source in enumerate(drawn)}


def _require_examples(count: int) -> None:
    if count < FEWEST_EXAMPLES:
        raise ParaNetError(
            f"Only {count} sources have several paraphrases to order; fitting needs {FEWEST_EXAMPLES}, "
            "and works best with hundreds"
        )


def _fit_errors(
    lists: Sequence[Finalists],
    tables: Sequence[np.ndarray],
    values: Sequence[np.ndarray],
    fold_of: Mapping[str, int],
    trees: int,
    seed: int,
) -> tuple[Regressor, float, float]:
    """A regression on what the expected iBLEU misses, how far it holds on unseen sources, and their iBLEU."""

    def centred(parts: Iterable[np.ndarray]) -> Float[np.ndarray, "row"]:
        """Sources differ far more than the candidates of one source, and only the latter matters."""
        return np.concatenate([part - part.mean() for part in parts])

    table, sizes = np.concatenate(tables), list(map(len, values))
    expected = [finalists.expected for finalists in lists]
    errors = centred(map(np.subtract, values, expected))
    groups = np.repeat([fold_of[finalists.found.source] for finalists in lists], sizes)
    guesses = np.split(held_out(table, errors, groups, min(trees, VALIDATION_TREES), seed, LEAF), np.cumsum(sizes[:-1]))
    trust = float(np.clip(np.linalg.lstsq(centred(guesses)[:, None], errors)[0][0], 0, 1))
    chosen = [
        true[(base + trust * guess).argmax()] for true, base, guess in zip(values, expected, guesses, strict=True)
    ]
    return Regressor.fit(table, errors, trees, seed, LEAF), trust, float(np.mean(chosen))
