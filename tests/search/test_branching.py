"""The branching search, against a plain loop over one sequence at a time."""

from itertools import islice

import numpy as np
import pytest

from paranet_jax.runtime import batching, devices
from paranet_jax.search.branching import Branching, paths
from paranet_jax.search.loop import Rules
from tests import tiny

MARGIN, CAP = 0.4, 12
PIECES = 3 + len(tiny.WORDS)


def next_log_probs(model, source, prefix):
    logits = tiny.logits(model, source, [[*prefix, tiny.END]])[0, -1].astype(float)
    ids = np.arange(len(logits))
    return np.where((ids == tiny.START) | (ids >= PIECES), -np.inf, logits - np.logaddexp.reduce(logits))


def greedy(model, source, prefix):
    while len(prefix) < CAP and prefix[-1:] != (tiny.END,):
        prefix = (*prefix, int(next_log_probs(model, source, prefix).argmax()))
    return prefix


def test_the_trunk_is_greedy_and_each_branch_is_greedy_after_a_close_fork(model):
    sources, hardware = list(map(tiny.ids, tiny.texts(6, 4))), devices.Hardware(devices.make_mesh(), 2**16)
    # So wide and so lenient that no branch is dropped.
    rules = Rules(Branching(2 * CAP, MARGIN, 1e3, 2 * CAP + 1), tiny.START, tiny.END, PIECES, (tiny.START,))
    requests = {source: tiny.plain_request(source, CAP) for source in sources}
    kinds = set()
    for source, (trunk, *branches) in batching.search([devices.place(model, hardware.mesh)], hardware, rules, requests):
        assert trunk.tokens == greedy(model, source, ())
        assert trunk.log_prob == pytest.approx(
            tiny.mixture_log_probs([(model, source, 1)], [trunk.tokens])[0], abs=1e-3
        )
        wholes = []
        for place in range(len(trunk.tokens)):
            log_probs = next_log_probs(model, source, trunk.tokens[:place])
            forks = [token for token in np.argsort(-log_probs)[1:3] if log_probs[token] > log_probs.max() - MARGIN]
            wholes += [greedy(model, source, (*trunk.tokens[:place], int(token))) for token in forks]
        for tokens, _ in branches:
            assert sum(whole[: len(tokens)] == tokens for whole in wholes) == 1
            kinds.add(tokens[-1] == tiny.END)
            assert tokens[-1] == tiny.END or trigrams(tokens[-6:]) & trigrams(trunk.tokens)
        for whole in (whole for whole in wholes if whole[-1] == tiny.END):
            assert any(whole[: len(tokens)] == tokens for tokens, _ in branches)
    assert kinds == {True, False}


def trigrams(tokens):
    return set(zip(tokens, tokens[1:], tokens[2:], strict=False))


def spelled(results):
    coded = [(tuple(map(ord, text)), log_prob) for text, log_prob in results]
    return [("".join(map(chr, tokens)), log_prob) for tokens, log_prob in islice(paths(coded, ord(".")), 20)]


def test_paths_combine_the_branches_that_do_not_overlap_from_the_likeliest():
    longer, shorter, clashing, unjoined = ("aXYcde", -1), ("abcdefhijk", -2), ("abZdef", -4), ("abcdefghijQ.", -8)
    found = spelled([("abcdefghijk.", -16), unjoined, longer, clashing, shorter])
    assert found[:5] == [
        ("abcdefghijk.", -16),
        ("aXYcdefghijk.", -17),
        ("abcdefhijk.", -18),
        ("aXYcdefhijk.", -19),
        ("abZdefghijk.", -20),
    ]
    assert len(found) == len(dict(found)) == 3 * 2 * 2 and dict(found)["abZdefhijQ."] == -30
    assert spelled([]) == []
