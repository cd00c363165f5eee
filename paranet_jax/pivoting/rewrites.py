"""Drawing a varied pool of back-translations for each sentence."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from paranet_jax.config import Config
from paranet_jax.job import Sampling
from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.pivoting.routes import Routes
from paranet_jax.pivoting.steering import bans, steer
from paranet_jax.text.sentence import Sentence
from paranet_jax.translation import pool
from paranet_jax.translation.buckets import MAX_TOKENS, Tokens
from paranet_jax.translation.engine import line_seed

_COPY_PENALTY = 2.5
"""At full diversity."""
_POOL_SAMPLING = Sampling(temperature=0.7)


def paraphrase_cap(source: Tokens) -> int:
    return min(MAX_TOKENS, 2 * len(source) + 8)


def draw_rewrites(
    config: Config,
    routes: Routes,
    sentences: Mapping[Sentence, Sequence[Pivot]],
    diversity: float,
    avoid: Sequence[str],
    sampling: Sampling | None,
) -> dict[Sentence, list[str]]:
    """Those that ended within the length cap. With `sampling`, all are samples from the mixture."""
    engine, wanted = routes.inbound[0], config.candidates
    tokenizer, banned = engine.tokenizer, tuple(bans(avoid, engine.tokenizer))
    samples = max(wanted.samples, 3 * config.beam) if sampling else wanted.samples
    drawing = sampling or _POOL_SAMPLING
    searched, sampled = {}, {}
    for sentence, pivots in sentences.items():
        cap = paraphrase_cap(tokenizer.encode(sentence.shown))
        nudges = (*steer(sentence, tokenizer, _COPY_PENALTY * diversity), *banned)
        groups = [[Pivot(one.language, one.text, 1.0)] for one in best_in_each_language(pivots, wanted.lone_pivots)]
        for number, group in enumerate([] if sampling else groups + [list(pivots)] * wanted.mixture):
            searched[sentence, number] = pool.Request(routes.inbound_sources(group), cap, 0, nudges)
        if samples:
            seed = line_seed(sentence.shown, drawing)
            sampled[sentence, 0] = pool.Request(routes.inbound_sources(pivots), cap, seed, nudges)

    rewrites: dict[Sentence, list[str]] = {sentence: [] for sentence in sentences}
    for requests, width, how in ((searched, config.beam, None), (sampled, samples, drawing)):
        rules = engine.rules(width, config.length_penalty, how, allow_unknown=False)
        for (sentence, _), hypotheses in routes.search_back(rules, requests):
            rewrites[sentence] += [one.text for one in map(engine.read, hypotheses) if not one.truncated]
    return rewrites


def best_in_each_language(pivots: Sequence[Pivot], count: int) -> list[Pivot]:
    by_language = defaultdict(list)
    for pivot in sorted(pivots, key=lambda one: -one.weight):
        by_language[pivot.language].append(pivot)
    return [pivot for own in by_language.values() for pivot in own[:count]]
