"""A search for outputs that mostly copy their source: one greedy trunk, and short branches that rejoin it.

A beam's hypotheses differ in a word or two, and then each pays for writing the same rest. Here a branch stops as soon
as it writes what the trunk does (the recombination of Xu et al. 2022), and `paths` puts the sentences together.
"""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, count
from operator import itemgetter, ne
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from paranet_jax.search.hypotheses import Finished, Hypotheses
from paranet_jax.search.next_tokens import NextTokens, top_k

_SHARED = 3
"""A branch has rejoined the trunk once both have written the same this many tokens."""
_DRIFT = 3
"""And at places no further apart than this. Otherwise a phrase has moved, and the branch goes on."""
_DRIFTS = sorted(range(-_DRIFT, _DRIFT + 1), key=abs)
_FORKS = 2


@dataclass(frozen=True)
class Branching:
    """Beam 0 is the trunk, and so is the first result.

    A later result is a branch, from the start of the output to where it rejoined or ended. Its `log_prob` is
    relative to the trunk's.
    """

    width: int
    margin: float
    """A branch forks off where a token is within this many nats of the trunk's."""
    slack: float = 2.0
    """It is dropped if it falls this much further behind."""
    results: int = 16

    def extend(self, hypotheses: Hypotheses, step: NextTokens, end: int) -> tuple[Hypotheses, Int[Array, "beam"]]:
        """A branch's `log_prob` is its lead over the trunk."""
        live, length, before = len(step.scores), hypotheses.length + 1, hypotheses.finished
        alive = hypotheses.log_prob > -jnp.inf
        log_probs, _, tokens = step.best_of_each(jnp.where(alive[:live], jnp.float32(0), -jnp.inf), 1 + _FORKS)
        # A logit bias is a reason to choose a token. It is no lead over a branch that will write the token later.
        log_probs = log_probs - jnp.maximum(log_probs[:, :1], 0)
        log_probs, tokens = (part[jnp.arange(self.width) % live] for part in (log_probs, tokens))
        trunk_step = jnp.where(alive[0], log_probs[0, 0], 0)

        parents = jnp.array([*range(self.width), *[0] * _FORKS], jnp.int32)
        tokens = jnp.concatenate([tokens[:, 0], tokens[0, 1:]])
        forks = log_probs[0, 1:] - trunk_step
        totals = hypotheses.log_prob + log_probs[:, 0] - trunk_step * (jnp.arange(self.width) > 0)
        totals = jnp.concatenate([totals, jnp.where(forks > -self.margin, forks, -jnp.inf)])
        sequences = hypotheses.continued(parents, tokens)

        is_trunk, trunk = jnp.arange(len(totals)) == 0, jnp.where(alive[0], sequences[0], before.tokens[0])
        rejoined = _rejoined(sequences, trunk, length, jnp.where(alive[0], length, before.length[0])) & ~is_trunk
        cut = length >= hypotheses.max_length
        stops = (tokens == end) | rejoined | (cut & is_trunk)
        new = Finished(sequences, jnp.full_like(tokens, length), jnp.where(stops, totals, -jnp.inf))
        pooled = jax.tree.map(lambda *parts: jnp.concatenate(parts), before, new)
        # The trunk has the first place, which stays empty until it has ended.
        of_trunk = jnp.where(alive[0], self.results, 0)
        ranks = pooled.log_prob.at[jnp.array([0, self.results])].set(-jnp.inf)
        best, kept = top_k(ranks, self.results - 1)
        finished = jax.tree.map(lambda part: part[jnp.append(of_trunk, kept)], pooled)

        going = jnp.where(stops | cut | (~is_trunk & (totals < -self.margin - self.slack)), -jnp.inf, totals)
        leads, branches = top_k(going[1:], self.width - 1)
        chosen, log_prob = jnp.append(0, 1 + branches), jnp.append(going[0], leads)
        extended = hypotheses._replace(
            tokens=sequences[chosen],
            log_prob=log_prob,
            finished=finished._replace(log_prob=finished.log_prob.at[1:].set(best)),
            length=length,
            running=(log_prob > -jnp.inf).any(),
        )
        return extended, parents[chosen]


def _rejoined(
    branches: Int[Array, "branch token"],
    trunk: Int[Array, "token"],
    length: Int[Array, ""],
    trunk_length: Int[Array, ""],
) -> Bool[Array, "branch"]:
    """Whether the last tokens of one of the two were also written by the other, since they parted."""
    forks = (branches != trunk).argmax(axis=1)
    drifts = jnp.arange(-_DRIFT, _DRIFT + 1)
    own, other = (length - _SHARED - jnp.maximum(drifts * sign, 0) for sign in (1, -1))
    run = jnp.arange(_SHARED)
    same = (branches[:, own[:, None] + run] == trunk[other[:, None] + run]).all(axis=-1)
    return (same & (jnp.minimum(own, other) >= forks[:, None]) & (other + _SHARED <= trunk_length)).any(axis=1)


class _Detour(NamedTuple):
    """Tokens in place of the trunk's from `start` to `end`."""

    cost: float
    start: int
    end: int
    tokens: Sequence[int]


def paths(results: Sequence[tuple[Sequence[int], float]], end: int) -> Iterator[tuple[tuple[int, ...], float]]:
    """Whole outputs and their estimated log-probabilities, from the likeliest: the trunk with each set of branches."""
    if not results:
        return
    (trunk, log_prob), *branches = results
    detours = sorted(_detour(trunk, tokens, -lead, end) for tokens, lead in branches)
    # A branch that beats the trunk has a negative cost, and can bring a few outputs out of order.
    queue: list[tuple[float, tuple[int, ...], list[int]]] = [(0.0, (), list(range(len(detours))))]
    while queue:
        cost, taken, fitting = heapq.heappop(queue)
        tokens = list(trunk)
        if taken:
            _, start, stop, _ = detours[taken[-1]]
            fitting = [n for n in fitting if n > taken[-1] and (detours[n][2] <= start or stop <= detours[n][1])]
            for _, start, stop, own in sorted(map(detours.__getitem__, taken), key=itemgetter(1), reverse=True):
                tokens[start:stop] = own
        yield tuple(tokens), log_prob - cost
        for number in fitting:
            heapq.heappush(queue, (cost + detours[number][0], (*taken, number), fitting))


def _detour(trunk: Sequence[int], branch: Sequence[int], cost: float, end: int) -> _Detour:
    """It takes in the shared tokens, so that no other branch can change them."""
    fork = next(compress(count(), map(ne, trunk, branch)))
    for drift in _DRIFTS if branch[-1] != end else ():
        own, other = len(branch) - max(drift, 0), len(branch) - max(-drift, 0)
        if min(own, other) - _SHARED >= fork and branch[own - _SHARED : own] == trunk[other - _SHARED : other]:
            return _Detour(cost, fork, other, branch[fork:own])
    return _Detour(cost, fork, len(trunk), branch[fork:])
