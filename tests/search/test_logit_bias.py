import random

import jax
import numpy as np

from paranet_jax.search.logit_bias import CONTEXT, LogitBias, LogitBiases


def test_biases_equal_a_plain_loop_over_the_rules():
    dice = random.Random(0)

    def tokens(count):
        return tuple(dice.choices(range(3), k=count))

    for length in range(7):
        rules = [LogitBias(*tokens(1), dice.random(), tokens(dice.randrange(5)), tokens(2)) for _ in range(40)]
        rules.append(LogitBias(1, -2.0))
        beams = [tokens(6) for _ in range(4)]
        expected = np.zeros((4, 3))
        for row, beam in zip(expected, (full_beam[:length] for full_beam in beams), strict=True):
            for token, bias, after, (counted, limit) in rules:
                context = after[-CONTEXT:]
                if (not context or beam[-len(context) :] == context) and beam.count(counted) < limit:
                    row[token] += bias
        biases = jax.tree.map(lambda leaf: leaf[0], LogitBiases.batch([rules], 64))
        values = jax.jit(LogitBiases.values)(biases, np.array(beams), length)
        np.testing.assert_allclose(values @ np.eye(3)[biases.token], expected, atol=1e-5)
