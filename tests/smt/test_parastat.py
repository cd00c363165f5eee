import gzip
import json
import math
import shutil
from itertools import pairwise, permutations, product

import numpy as np
import pytest

from paranet_jax import ParaNetError, ParaStat
from paranet_jax.cli.main import main
from paranet_jax.smt import decoder
from paranet_jax.smt.language_model import END, START
from paranet_jax.smt.mert import Choices, best_step, mean_gain, mert
from tests.smt.invented import build

NOUNS = {"chat": ["cat", "kitty"], "chien": ["dog", "hound", "dog"], "oiseau": ["bird"], "cheval": ["horse"]}
VERBS = {"voit": ["sees", "sees", "spots"], "entend": ["hears"], "aime": ["likes", "loves"]}


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """French, and a German that is French in capitals and is stored the other way round."""
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("tables")
    rows = list(product(NOUNS, VERBS, NOUNS)) * 6
    french = [f"Le {a} {verb} un {b}." for a, verb, b in rows]
    english = ["The {} {} a {}.".format(*(random.choice((NOUNS | VERBS)[word]) for word in row)) for row in rows]
    build(folder / "fr-en", french, english)
    build(folder / "other", english, [text.upper() for text in french], "--from", "en", "--to", "de")
    return folder


@pytest.fixture(scope="module")
def stat(tables):
    return ParaStat.load(tables)


def all_derivations(way, source):
    """By brute force: every cut, order and choice of phrases."""
    for cuts in product([False, True], repeat=len(source) - 1):
        edges = [0, *(place for place, cut in enumerate(cuts, 1) if cut), len(source)]
        for spans in permutations(pairwise(edges)):
            jumps = sum(abs(start - last) for (start, _), (_, last) in zip(spans, [(0, 0), *spans], strict=False))
            for entries in product(*(way.table.entries(source[a:b]) for a, b in spans)):
                words = sum((entry.target for entry in entries), ())
                fluency = way._model.extend((START,), (*words, END))[0]
                logs = np.sum([entry.logs for entry in entries], axis=0)
                yield words, np.array([*logs, len(words), len(spans), fluency, jumps])


@pytest.mark.parametrize("text", ["Le chien aime un chat", "chat Le voit .", "un oiseau"])
def test_the_decoder_finds_what_brute_force_does(text, stat, monkeypatch):
    monkeypatch.setattr(decoder, "_MARGIN", 50)
    monkeypatch.setattr(decoder, "_STACK", 500)
    way, best = stat._routes.by_language["fr"].back, {}
    for words, features in all_derivations(way, tuple(text.split())):
        best[words] = max(best.get(words, -math.inf), features @ decoder._WEIGHTS)
    found = way.translate(tuple(text.split()), 4)
    assert [derivation.score for derivation in found] == pytest.approx(sorted(best.values(), reverse=True)[:4])
    assert [np.dot(derivation.features, decoder._WEIGHTS) for derivation in found] == pytest.approx(
        [best[derivation.words] for derivation in found]
    )


def test_pivots_are_combined_by_equation_9(stat):
    (found,) = stat.paraphrase("The dog sees a bird.", 200, raw=True)
    assert found[0].text == "The dog sees a bird." and sum(paraphrase.score for paraphrase in found) == pytest.approx(1)
    assert {pivot.language for pivot in found.pivots} == {"fr", "de"} and found.pivots[
        0
    ].text == "Le chien voit un oiseau."
    routes, target = stat._routes, ("a", "hound")
    paths = routes.paths(routes.words(found.source))
    expected = sum(
        path.weight * math.exp(routes.by_language[path.language].back.log_prob(path.words, target)) for path in paths
    )
    assert stat.log_prob([found.source], ["A hound"]) == pytest.approx([math.log(expected)])


def test_paraphrases_keep_the_guarantees(stat):
    text = "The dog sees a cat.  The {pet} likes a <b>horse</b>."
    (found,) = stat.paraphrase(text, keep="dog", avoid="loves")
    assert found and all(paraphrase.text.startswith("The dog ") and paraphrase.text != text for paraphrase in found)
    assert all(part in paraphrase.text for paraphrase in found for part in (".  The ", "{pet}", "<b>horse</b>"))
    assert not any("loves" in paraphrase.text for paraphrase in found)
    assert all(
        not result and result.warnings
        for raw in (False, True)
        for result in stat.paraphrase(["", "cat " * 300], raw=raw)
    )


@pytest.mark.parametrize("measure", ["pscore", "cross-likelihood", "sentence-mix"])
@pytest.mark.parametrize("union", [False, True])
def test_scores_are_symmetric_and_rank_a_paraphrase_first(stat, measure, union):
    source, others = (
        "The dog sees a cat.",
        ["The dog sees a cat.", "The hound spots a kitty.", "The bird hears a horse.", ""],
    )
    scores = stat.score(source, others, measure=measure, union=union)
    assert scores[0] == 1 > scores[1] > scores[2] > scores[3] == 0
    np.testing.assert_allclose(stat.score(others, source, measure=measure, union=union), scores)


def test_the_line_search_is_exact_and_mert_finds_hidden_weights():
    random = np.random.default_rng(0)
    tables, hidden = random.normal(size=(30, 12, 3)), np.array([1, -2, 0.5])
    noisy = [Choices(features, random.random(12)) for features in tables[:5]]
    for start, direction in random.normal(size=(5, 2, 3)):
        scanned = max(mean_gain(noisy, start + step * direction) for step in np.linspace(-20, 20, 801))
        assert mean_gain(noisy, start + best_step(noisy, start, direction) * direction) >= scanned
    lists = [Choices(features, (features @ hidden == (features @ hidden).max()) * 1.0) for features in tables]
    assert mean_gain(lists, np.ones(3)) < 0.4 < 0.9 < mean_gain(lists, mert(lists, np.ones(3)))


def test_the_commands_tune_and_evaluate_it(tables, tmp_path, capsys):
    model = ["--model", str(shutil.copytree(tables, tmp_path / "tables"))]
    rows = [f"The dog sees a {noun}.\tThe hound spots a {noun}.\n" for noun in ("bird", "horse")]
    (examples := tmp_path / "examples.tsv").write_text("".join(rows))
    (rated := tmp_path / "rated.tsv").write_text(
        f"5\t{rows[0]}4\t{rows[1]}0\tThe cat hears a bird.\tThe dog likes a horse.\n"
    )

    def output(*arguments):
        assert main([*map(str, arguments), *model]) == 0
        return capsys.readouterr().out

    def ibleu():
        report = json.loads(output("evaluate", "generation", examples, "--no-judge", "--format", "json"))
        return np.mean([row["ibleu"] for row in report["sentences"][model[1]]])

    before = ibleu()
    assert "is now" in output("tune", "-i", examples) and ibleu() > before
    assert output("paraphrase", "-n", 1, "The dog sees a bird.") == "The hound spots a bird.\n"
    assert 0.3 < float(output("score", "A cat.", "A kitty.")) < 1
    report = json.loads(output("evaluate", "sts", rated, "--no-embedder", "--sweep", "1,2", "--format", "json"))
    assert (
        set(report["languages"]) == {"fr", "de", "fr,de"}
        and report["languages"]["fr"]["pscore"]["Pearson"]["mean"] > 0.9
    )


def test_a_table_from_moses_is_read_and_a_faulty_line_is_named(tables, tmp_path):
    (folder := tmp_path / "fr-en").mkdir()
    for name in ("source.arpa", "target.arpa"):
        (folder / name).write_bytes(gzip.decompress((tables / "fr-en" / f"{name}.gz").read_bytes()))
    table = "chat ||| cat ||| 1 1 0.6 0.6 2.718 ||| 0-0 ||| 3 5 3 ||| |||\r\nchat ||| kitty &apos;s ||| 1 1 0.4 0.4\r\n"
    (folder / "phrase-table").write_text(f"\ufeff{table}")
    assert {paraphrase.text for paraphrase in ParaStat.load(folder).paraphrase("cat", raw=True)[0]} == {
        "cat",
        "kitty's",
    }
    with pytest.raises(ParaNetError, match="no lexicon between en and cs"):
        ParaStat.load(folder, languages="cs")
    (folder / "phrase-table").write_text(f"{table}chien ||| dog ||| 0.5\n")
    with pytest.raises(ParaNetError, match="line 3 is not SOURCE"):
        ParaStat.load(folder)
