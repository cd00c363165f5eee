"""Drawing a varied pool of back-translations for each sentence."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from paranet_jax.config import Config
from paranet_jax.job import Sampling
from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.pivoting.routes import Routes
from paranet_jax.pivoting.steering import bans, steer
from paranet_jax.text.sentence import Sentence
from paranet_jax.translation.engine import line_seed

_COPY_PENALTY = 2.5
"""At full diversity."""
_POOL_SAMPLING = Sampling(temperature=0.7)


def draw_rewrites(
    config: Config,
    routes: Routes,
    sentences: Mapping[Sentence, Sequence[Pivot]],
    diversity: float,
    avoid: Sequence[str],
    sampling: Sampling | None,
) -> dict[Sentence, list[str]]:
    """Those that ended within the length cap. With `sampling`, all are samples from the mixture.

    Each vocabulary has a mixture of its own.
    """
    wanted, drawing = config.candidates, sampling or _POOL_SAMPLING
    samples = max(wanted.samples, 3 * config.beam) if sampling else wanted.samples
    rewrites: dict[Sentence, list[str]] = {sentence: [] for sentence in sentences}
    for chorus in routes.choruses:
        searched, sampled, banned = {}, {}, tuple(bans(avoid, chorus.tokenizer))
        for sentence, pivots in sentences.items():
            if not (own := chorus.own(pivots)):
                continue
            cap = chorus.cap(sentence.shown)
            nudges = (*steer(sentence, chorus.tokenizer, _COPY_PENALTY * diversity), *banned)
            groups = [[one] for one in best_in_each_language(own, wanted.lone_pivots)] + [own] * wanted.mixture
            for number, group in enumerate([] if sampling else groups):
                searched[sentence, number] = chorus.request(group, cap, 0, nudges)
            if samples:
                sampled[sentence, 0] = chorus.request(own, cap, line_seed(sentence.shown, drawing), nudges)

        for requests, width, how in ((searched, config.beam, None), (sampled, samples, drawing)):
            rules = chorus.lead.rules(width, config.length_penalty, how, allow_unknown=False)
            for (sentence, _), hypotheses in chorus.search(rules, requests):
                rewrites[sentence] += [one.text for one in map(chorus.lead.read, hypotheses) if not one.truncated]
    return rewrites


def best_in_each_language(pivots: Sequence[Pivot], count: int) -> list[Pivot]:
    by_language = defaultdict(list)
    for pivot in sorted(pivots, key=lambda one: -one.weight):
        by_language[pivot.language].append(pivot)
    return [pivot for own in by_language.values() for pivot in own[:count]]
