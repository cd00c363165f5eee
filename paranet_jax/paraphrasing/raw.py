"""The mixture's own n-best lists, with nothing selected or protected."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from paranet_jax.paraphrasing.pipeline import Wanted
from paranet_jax.paraphrasing.results import Paraphrase, Paraphrases
from paranet_jax.pivoting.likelihoods import PivotPath, PivotScorer, mix_tokens, token_count
from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.pivoting.routes import MAX_SOURCE_TOKENS, Routes
from paranet_jax.runtime.windows import in_windows
from paranet_jax.tokenization.sources import Source, read_source
from paranet_jax.translation.engine import Translation, line_seed
from paranet_jax.translation.ensemble import Ensemble

_Pivots = Mapping[str, Sequence[Pivot]]


class _Scored(NamedTuple):
    output: Translation
    tokens: float


def raw_paraphrases(routes: Routes, texts: Iterable[str], wanted: Wanted, progress: bool) -> Iterator[Paraphrases]:
    """Each vocabulary is searched apart, and if there are several, their lists are pooled."""

    def work(sources: list[Source]) -> Iterator[tuple[int, Paraphrases]]:
        pivots = routes.find_pivots([source.text for source in sources if source.tokens])
        lists = [_search(routes, ensemble, pivots, wanted) for ensemble in routes.ensembles]
        found = lists[0] if len(lists) == 1 else _pooled(routes, lists, pivots, wanted)
        for index, (text, tokens, warnings) in enumerate(sources):
            results = Paraphrases(text, warnings, pivots[text] if tokens else ())
            if tokens and not pivots[text]:
                results.warnings.append("no translation of it ended within the length cap")
            for output, length in found.get(text, [])[: wanted.n]:
                results.append(Paraphrase(output.text, math.exp(output.log_prob / length)))
                if output.truncated:
                    results.warnings.append(f"paraphrase {len(results)} was cut at the length cap")
            yield index, results

    window = routes.inbound_hardware.window(max(routes.config.beam, wanted.n) * routes.pivot_count)
    prepare = partial(read_source, routes.outbound[0].tokenizer.source, "", MAX_SOURCE_TOKENS)
    return in_windows(texts, window, prepare, work, progress)


def _search(routes: Routes, ensemble: Ensemble, pivots: _Pivots, wanted: Wanted) -> dict[str, list[_Scored]]:
    config, sampling = routes.config, wanted.sampling
    rules = ensemble.lead.rules(max(config.beam, wanted.n), config.length_penalty, sampling, allow_unknown=False)
    requests = {
        text: ensemble.request(sources, ensemble.paraphrase_length(text), line_seed(text, sampling))
        for text in pivots
        if (sources := routes.sources(routes.pivots_for(ensemble, pivots[text])))
    }
    return {
        text: [_Scored(ensemble.lead.read(hypothesis), len(hypothesis.tokens)) for hypothesis in hypotheses]
        for text, hypotheses in ensemble.search(rules, requests)
    }


def _pooled(
    routes: Routes, lists: Sequence[Mapping[str, list[_Scored]]], pivots: _Pivots, wanted: Wanted
) -> dict[str, list[_Scored]]:
    """Whole outputs are scored anew, under all pivots."""
    pooled = {}
    for text in filter(pivots.get, pivots):
        outputs = [by_text.get(text, []) for by_text in lists]
        if wanted.sampling:
            # Ranking would favour likely samples. So each is taken from a vocabulary that is drawn by its weight.
            groups = (routes.pivots_for(ensemble, pivots[text]) for ensemble in routes.ensembles)
            weights = np.array([sum(pivot.weight for pivot in group) for group in groups])
            random = np.random.default_rng(line_seed(text, wanted.sampling))
            drawn = random.choice(len(lists), wanted.n, p=weights / weights.sum())
            pooled[text] = [outputs[number][rank] for rank, number in enumerate(drawn)]
        else:
            pooled[text] = list(chain(*outputs))
    pairs = {(text, output.text) for text in pooled for output, _ in pooled[text] if not output.truncated}
    paths = [PivotPath(source, target, pivots[source]) for source, target in pairs]
    rescored = {
        path[:2]: _Scored(Translation(path.target, mix_tokens(path.target, by_pivot)), token_count(by_pivot))
        for path, by_pivot in zip(paths, PivotScorer(routes).by_pivot(paths), strict=True)
    }

    def rank(scored: _Scored) -> tuple[bool, float]:
        return scored.output.truncated, -scored.output.log_prob / scored.tokens**routes.config.length_penalty

    found = {text: [rescored.get((text, scored.output.text), scored) for scored in pooled[text]] for text in pooled}
    return found if wanted.sampling else {text: sorted(dict.fromkeys(found[text]), key=rank) for text in found}
