"""Scores, alignments and vectors of tiny models, against plain loops."""

import xml.etree.ElementTree as ET

import numpy as np
import pytest

from paranet_jax import ParaNet, ParaNetError
from paranet_jax.config import MEASURES, PIVOT_MEASURES
from paranet_jax.similarity.alignment import Alignment, hard_links
from tests import tiny

TEXTS = tiny.texts(12, 3)
A, B = TEXTS[:6], TEXTS[6:]


class Plain:
    """The paper's equations, one pivot at a time. Only the search for pivots is the product's."""

    def __init__(self, net, model, union):
        self.model, self.union = model, union
        self.found = net.routes.find_pivots(TEXTS, keep_cut=True)

    def out(self, text, language, pivot):
        return tiny.token_probs(self.model, tiny.ids(f"go {language} {text}"), [tiny.ids(pivot)])[0]

    def pivots(self, source, other):
        if not self.union:
            return {(pivot.language, pivot.text): pivot.weight for pivot in self.found[source]}
        keys = {(pivot.language, pivot.text) for pivot in self.found[source] + self.found[other]}
        chances = {key: self.out(source, *key).prod() for key in keys}
        totals = {code: sum(p for (language, _), p in chances.items() if language == code) for code, _ in keys}
        return {key: p / totals[key[0]] / len(totals) for key, p in chances.items()}

    def back(self, pivots, target):
        rows = [tiny.token_probs(self.model, tiny.ids(f"back {text}"), [tiny.ids(target)])[0] for _, text in pivots]
        return np.array(list(pivots.values())), np.array(rows)

    def eq7(self, pivots, target):
        weights, rows = self.back(pivots, target)
        return np.exp(np.log(weights @ rows).mean())

    def one_way(self, a, b):
        pivots = self.pivots(a, b)
        weights, rows = self.back(pivots, b)
        ratios = [np.log(self.out(b, *key) / self.out(a, *key)).mean() for key in pivots]
        there, home = self.eq7(pivots, b), self.eq7(self.pivots(b, a), b)
        return {
            "token-mix": there,
            "sentence-mix": (weights @ rows.prod(axis=1)) ** (1 / rows.shape[1]),
            "pscore": min(1, 2 * there / (there + home)),
            "cross-likelihood": min(1, np.exp(weights @ ratios)),
        }


@pytest.mark.parametrize("union", [False, True])
def test_measures_equal_the_equations(net, model, union):
    plain = Plain(net, model, union)
    ways = [(plain.one_way(a, b), plain.one_way(b, a)) for a, b in zip(A, B, strict=True)]
    for measure in PIVOT_MEASURES:
        expected = [min(0.9999, (there[measure] + back[measure]) / 2) for there, back in ways]
        np.testing.assert_allclose(net.score(A, B, measure=measure, union=union), expected, rtol=1e-3)


@pytest.mark.parametrize("measure", MEASURES)
def test_scores_are_symmetric_bounded_and_free_of_their_batch(net, measure):
    a, b = [*A, A[0], "", " ", f"{A[1]} é"], [*B, f" {A[0]}\n", A[0], "", f"{A[1]} ñ"]
    scores = net.score(a, b, measure=measure)
    assert scores.tolist() == net.score(b, a, measure=measure).tolist()
    assert scores[6:9].tolist() == [1, 0, 1]
    assert ((scores[:6] >= 0) & (scores[:6] < 1)).all() and scores[9] < 0.99
    assert net.score(A[2], B, measure=measure)[2] == pytest.approx(scores[2], abs=1e-5)
    assert net.score([], [], measure=measure).shape == (0,)


def test_one_text_against_many_is_translated_once(net, monkeypatch):
    routes, asked = net.routes, []
    translate = routes._translate
    monkeypatch.setattr(routes, "_translate", lambda wanted: asked.extend(wanted) or translate(wanted))
    net.score(A[0], B, measure="pscore")
    assert sorted(asked) == sorted((text, code) for text in {A[0], *B} for code in net.languages)


@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        (A, B[:4], {}, "a has 6 texts but b has 4"),
        (["cat", None], B[:2], {}, r"a\[1\]"),
        (A[:2], ["cat", "cat " * 600], {}, r"b\[1\] is over the limit of 256 tokens"),
        (np.array([A]).T, np.array([B]).T, {}, "a is a table"),
        (A, B, {"measure": "bleu"}, "Unknown measure 'bleu'"),
    ],
)
def test_faults_are_named(net, a, b, options, message):
    with pytest.raises(ParaNetError, match=message):
        net.score(a, b, **options)


def test_the_signature_changes_with_what_the_measure_uses(net, settings, tmp_path):
    fewer = ParaNet.load(settings, pivots=1)
    assert fewer.signature() == net.signature()
    pivoted = [scorer.signature(measure="pscore", union=union) for scorer in (net, fewer) for union in (False, True)]
    other = ParaNet.load(settings | {"inbound": {"model": str(tiny.write_checkpoint(tmp_path / "tiny0", 2))}})
    assert len({*pivoted, net.signature(), other.signature()}) == 6


def test_vectors_pool_the_encoder_s_states(net, model):
    vectors = net.embed([*A, "", A[0]])
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    for text, vector in zip([*A, A[0]], vectors[[*range(6), 7]], strict=True):
        states, ranks = tiny.encoded(model, tiny.ids(text))[:-1], np.array(tiny.ids(text)[:-1]) - 1
        mean = (np.log(ranks + 3) + 2) ** 2 @ (states / np.linalg.norm(states, axis=1, keepdims=True))
        np.testing.assert_allclose(vector, mean / np.linalg.norm(mean), atol=1e-4)
    assert net.embed([]).shape == (0, 32)


def test_an_alignment_covers_each_word_once(net):
    for a, b in [*zip(A, B, strict=True), ("", "cat"), ("the cat, é!", "cat")]:
        found = net.align(a, b)
        assert found.matrix.shape == (len(found.words_a), len(found.words_b))
        assert sorted([i for i, _ in found.links] + found.unaligned_a) == list(range(len(found.words_a)))
        assert sorted([j for _, j in found.links] + found.unaligned_b) == list(range(len(found.words_b)))
        assert not a or np.allclose(found.matrix.sum(axis=0), 1)
    assert found.words_a == ["the", "cat", ",", "é", "!"]


def test_neighbours_decide_between_equal_words():
    a, b = ["the", "dog", "bit", "the", "cat"], ["the", "cat", "was", "bit", "the", "dog"]
    assert hard_links(np.equal.outer(a, b) * 0.9) == [(0, 4), (1, 5), (2, 3), (3, 0), (4, 1)]


def test_words_stay_text_in_a_picture(tmp_path):
    words = ["<script>", "$x^$", "&", "\x07"]
    alignment = Alignment(words, ["猫"], np.full((4, 1), 0.25), [(0, 0)])
    shown = [element.text for element in ET.fromstring(alignment._repr_svg_()).iter("{http://www.w3.org/2000/svg}text")]
    assert shown == [*words[:3], "\ufffd", "猫"]
    Alignment(words, ["cat"], alignment.matrix, []).save(tmp_path / "links.PNG")
    assert (tmp_path / "links.PNG").read_bytes().startswith(b"\x89PNG")
