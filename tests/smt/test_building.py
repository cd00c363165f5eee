import gzip
import math
import random
from itertools import combinations

import numpy as np
import pytest

from paranet_jax import ParaNetError
from paranet_jax.checkpoints.lexicons import WORDS, find_lexicons
from paranet_jax.smt.aligner import symmetrised
from paranet_jax.smt.building import read_corpus
from paranet_jax.smt.corpus import Links, detokenise, escaped, tokenise, unescaped
from paranet_jax.smt.language_model import END, START, UNKNOWN, LanguageModel
from paranet_jax.smt.phrases import consistent_spans
from tests.smt.invented import build, corpus


def phrase_lines(folder):
    return gzip.decompress((folder / "phrase-table.gz").read_bytes()).decode().splitlines()


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    return build(tmp_path_factory.mktemp("lexicon") / "fr-en", *corpus(1500))


def test_a_known_lexicon_is_recovered(learned):
    (lexicon,), best, totals = find_lexicons(learned), {}, {}
    for source, target, probability in lexicon.rows(WORDS):
        best.setdefault(source, (target, probability))
        totals[source] = totals.get(source, 0) + probability
    assert (lexicon.source, lexicon.target) == ("fr", "en")
    assert {source: target for source, (target, _) in best.items()} == {f"f{i}": f"e{i}" for i in range(150)}
    assert np.mean([probability for _, probability in best.values()]) > 0.93
    assert list(totals.values()) == pytest.approx([1] * 150, abs=1e-4)
    assert (lines := phrase_lines(learned)) == sorted(lines)


def test_symmetrising_grows_beside_agreed_links_and_then_joins_free_words():
    there, back = {(0, 0), (1, 1), (1, 2), (0, 5), (4, 7)}, {(0, 0), (1, 1), (2, 2)}
    assert symmetrised(there, back) == [(0, 0), (1, 1), (1, 2), (2, 2), (4, 7)]


def test_phrase_pairs_are_those_that_the_definition_gives():
    chance = random.Random(0)
    sizes = [(chance.randint(1, 6), chance.randint(1, 6)) for _ in range(60)]
    source, target, _ = read_corpus([("a " * m, "b " * n) for m, n in sizes], True)
    links, expected = [], set()
    for i, j, (m, n) in zip(source.starts, target.starts, sizes, strict=True):
        sentence_links = sorted(
            {(i + chance.randrange(m), j + chance.randrange(n)) for _ in range(chance.randint(0, 5))}
        )
        links += sentence_links
        for a, b in combinations(range(i, i + m + 1), 2):
            for c, d in combinations(range(j, j + n + 1), 2):
                inside = [(a <= x < b, c <= y < d) for x, y in sentence_links]
                if max(b - a, d - c) <= 3 and (True, True) in inside and all(x == y for x, y in inside):
                    expected.add((a, b, c, d))
    left, right = consistent_spans(source, target, Links(*np.array(links).T), 3)
    assert sorted(zip(*left, *right, strict=True)) == sorted(expected) != []


def test_given_alignments_give_scores_that_can_be_worked_out(tmp_path):
    (tmp_path / "links").write_text("0-0 1-1\n\n0-0 1-2\n")
    sources, targets = ["das haus", "", "das a|b"], ["the house", "", "that very =x"]
    folder = build(tmp_path / "out", sources, targets, "--alignments", str(tmp_path / "links"))
    lines = phrase_lines(folder)
    assert "das ||| the ||| 1 1 0.3333 0.5 |||  ||| 1 3 1" in lines
    assert "das a&#124;b ||| that very =x ||| 1 1 1 0.5 |||  ||| 1 1 1" in lines
    assert "a|b\t'=x\t1\n" in (folder / WORDS).read_text()
    assert ("a|b", "=x", 1) in find_lexicons(folder)[0].rows(WORDS)


@pytest.mark.parametrize(
    ("targets", "links", "message"),
    [
        (["x y"], None, "has 2 lines but"),
        (["", " "], None, "No pair has words on both sides"),
        (["x y", "z"], "0-0\n0-1\n", "line 2: '0-1' is not a link between 1 source and 1 target words"),
        (["x y", "z"], "0-0\n", "does not have a line for each of the 2 pairs"),
        (["x y", "z"], "0:0\n0-0\n", "line 1: '0:0' is not a link"),
    ],
)
def test_faulty_input_is_named(targets, links, message, tmp_path, capsys):
    (tmp_path / "links").write_text(links or "")
    build(tmp_path / "out", ["a b", "c"], targets, *["--alignments", str(tmp_path / "links")] * bool(links), status=1)
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_pairs_that_are_left_out_are_reported_and_a_lexicon_is_not_replaced(tmp_path, capsys):
    build(tmp_path / "out", ["a", "", "b " * 201], ["x", "y", "z"])
    assert (said := capsys.readouterr().err).count("left out 1 of the pairs") == 2 and "200 words: line 3" in said
    build(tmp_path / "out", ["a"], ["x"], status=1)


def test_the_language_model_sums_to_one_after_any_context(learned):
    model = LanguageModel(learned / "target.arpa.gz")
    vocabulary = [*(f"e{i}" for i in range(150)), "um", END, UNKNOWN]
    for text in (*corpus(1500)[1][:8], *corpus(4, seed=1)[1], "never seen"):
        for size in (0, 1, 3, 5):
            context = model.extend((START,), tuple(text.split()[:size]))[1]
            assert sum(math.exp(model.extend(context, (word,))[0]) for word in vocabulary) == pytest.approx(1, abs=1e-4)


def test_an_arpa_file_is_read_with_backoff_and_refused_if_cut(tmp_path):
    text = "\\data\\\nngram 1=3\n\n\\1-grams:\n-1\ta\t-0.5\n-2\tb\n-3\t<unk>\n\n\\2-grams:\n-0.25\ta b\n\n\\end\\\n"
    (path := tmp_path / "model.arpa").write_text(text)
    assert LanguageModel(path).extend((), ("a", "b", "a", "c"))[0] / math.log(10) == pytest.approx(-5.75)
    path.write_text(text[:-8])
    with pytest.raises(ParaNetError, match="not a whole ARPA file"):
        LanguageModel(path)


@pytest.mark.parametrize(
    "text",
    [
        "The man's \"red\" t-shirt (size 4.5) isn't $20, is it?",
        "L'homme qu'il voit, aujourd'hui.",
        "a | b & c",
        "मैं हिंदी बोलता हूँ",
    ],
)
def test_tokens_come_back_as_their_text(text):
    assert detokenise([unescaped(escaped(token)) for token in tokenise(text)]) == text


def test_text_from_moses_is_split_and_escaped_as_moses_does(tmp_path):
    (tmp_path / "links").write_text("0-0 1-1\n")
    folder = build(tmp_path / "out", ["10\u00a0000 l&apos;"], ["many the"], "--alignments", str(tmp_path / "links"))
    pairs = {tuple(line.split(" ||| ")[:2]) for line in phrase_lines(folder)}
    assert {("10\u00a0000", "many"), ("l&apos;", "the")} < pairs
    assert LanguageModel(folder / "source.arpa.gz").alone("10\u00a0000")


def test_overwriting_leaves_nothing_of_the_old_lexicon(tmp_path):
    (folder := tmp_path / "my-lex").mkdir()
    for name in ("phrase-table", "weights.en.json", "notes.txt"):
        (folder / name).write_text("old")
    build(folder, ["a"], ["x"], "--overwrite")
    assert [path.name for path in folder.iterdir() if path.read_bytes() == b"old"] == ["notes.txt"]
    assert find_lexicons(folder)[0].source == ""
