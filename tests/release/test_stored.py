"""What the release stored opens whole, and what it left unfinished goes on."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from paranet_jax import ParaNet, ParaNetError, ParaStat, Reranker, Scorer
from tests.release import common
from tests.release.common import (
    JOBS,
    PAIRS,
    ROWS_DONE,
    RUNNING,
    STORED,
    SWEEP,
    assert_holds,
    paranet,
    read_json,
    read_text,
    training_records,
    words_and_numbers,
)

# A feature that differs in its last digits may take another branch in one of the trees.
FOREST_TOLERANCE = 0.03
RECURRENT = [pytest.param(name, marks=pytest.mark.slow) for name in ("gru", "lstm")]


def test_a_trained_model_translates_and_embeds_as_it_did(expected):
    assert_holds(common.model_results(), expected["model"])


@pytest.mark.parametrize("architecture", common.ARCHITECTURES)
def test_each_architecture_gives_the_same_probabilities(architecture, expected, training_folders):
    assert_holds(common.exported_results(architecture), expected["runs"][architecture]["exported"], 1e-4)


def test_a_scorer_scores_as_it_did_also_once_saved_again(expected):
    scorer = Scorer.load("scorer", **RUNNING)
    assert_holds(common.scorer_results(scorer), expected["scorer"], FOREST_TOLERANCE)
    scorer.save("again")
    assert Scorer.load("again", scorer.net).score(*PAIRS) == pytest.approx(scorer.score(*PAIRS))


def test_a_scorer_finds_its_translators_by_absolute_path_or_borrows_them(expected, tiny_net):
    description = Path("scorer/scorer.json")
    moved = Path("model").rename("moved").absolute()
    borrowing = Scorer.load("scorer", tiny_net)
    description.write_text(description.read_text().replace('"model": "model"', f'"model": "{moved}"'))
    for scorer in (borrowing, Scorer.load("scorer", **RUNNING)):
        assert_holds(scorer.score(*PAIRS).tolist(), expected["scorer"]["scores"], FOREST_TOLERANCE)


def test_a_reranker_orders_as_it_did(expected):
    assert_holds(common.reranker_results(Reranker.load("reranker", **RUNNING)), expected["reranker"])


def test_lexicons_paraphrase_and_score_with_their_tuned_weights(expected):
    assert_holds(common.lexicon_results(ParaStat.load("lexicons")), expected["lexicons"], 1e-5)
    Path("lexicons/weights.en.json").unlink()
    with pytest.raises(AssertionError, match="paraphrases"):
        assert_holds(common.lexicon_results(ParaStat.load("lexicons")), expected["lexicons"], 1e-5)


def test_a_lexicon_serves_as_a_shortlist(expected):
    assert_holds(common.shortlisted_results(), expected["shortlisted"])


def cached_rows():
    with closing(sqlite3.connect("cache.db")) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {(table, *row) for table in tables for row in database.execute(f'SELECT rowid, * FROM "{table}"')}


def test_a_cache_answers_without_new_rows(expected):
    before = cached_rows()
    net = ParaNet.load("model", cache="cache.db", **RUNNING)
    assert_holds(common.pair_results(net), expected["cache"])
    scores = Scorer.load("scorer", cache="cache.db", **RUNNING).score(*PAIRS)
    assert_holds(scores.tolist(), expected["scorer"]["scores"], FOREST_TOLERANCE)
    assert cached_rows() == before

    # So the file was in use, and no row was added only because all were found.
    net.score(["The big dog sees the book."], ["The large dog sees the book."])
    assert cached_rows() > before


@pytest.mark.parametrize("name", JOBS)
def test_a_half_written_output_is_finished(name, expected, tiny_presets, capsys):
    output, command = Path("jobs", name), f"{JOBS[name]} -o jobs/{name} --resume"
    half = output.read_bytes()
    assert paranet(command) == 0
    assert f"after {ROWS_DONE} inputs" in capsys.readouterr().err
    finished = output.read_bytes()
    before_torn_row = len(half) // 2 if name.endswith(".gz") else half.rindex(b"\n")
    assert finished.startswith(half[:before_torn_row])
    tolerance = FOREST_TOLERANCE if "--scorer" in command else 2e-3
    assert_holds(words_and_numbers(read_text(output)), words_and_numbers(expected["jobs"][name]), tolerance)

    assert paranet(command) == 0
    assert output.read_bytes() == finished


@pytest.mark.parametrize("change", ["-n 2", "--pivots 1", "--diversity 0.9"])
def test_a_journal_still_guards_against_other_settings(change):
    name = "jobs/paraphrases.jsonl"
    assert paranet(f"{JOBS['paraphrases.jsonl']} {change} -o {name} --resume") == 1
    assert Path(name).read_bytes() == (STORED / name).read_bytes()


def test_a_scorer_still_refuses_other_weights():
    weights = Path("model/model.safetensors")
    content = weights.read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    weights.write_bytes(content[:start] + bytes(len(content) - start))
    with pytest.raises(ParaNetError, match="another model"):
        Scorer.load("scorer", **RUNNING)


@pytest.mark.parametrize("architecture", ["transformer", *RECURRENT])
def test_a_stopped_run_goes_on_with_the_same_losses(architecture, expected, training_folders, run):
    workdir = f"runs/{architecture}"
    done = read_text(f"{workdir}/metrics.jsonl")
    run(common.training(architecture))
    # The records hold timings, so steps that were run again would differ.
    assert read_text(f"{workdir}/metrics.jsonl").startswith(done)
    assert_holds(training_records(workdir), expected["runs"][architecture]["records"], 2e-4)


def test_a_prepared_corpus_has_the_same_split_and_report_when_made_again(run):
    run(f"corpus prepare {common.VERSIONS} -o corpus --overwrite")
    assert_holds(read_json("corpus/report.json"), read_json(STORED / "corpus/report.json"))
    for name in ("train", "dev", "test", "changes"):
        assert read_text(f"corpus/{name}.tsv") == read_text(STORED / f"corpus/{name}.tsv")


def test_a_sweep_reports_its_finished_run_without_doing_it_again(expected, training_folders, run):
    kept = {path: path.stat().st_mtime_ns for path in map(Path, ("sweep/single/test.json", "sweep/single/model"))}
    Path("sweep/report.json").unlink()
    assert "Single" in run(f"{SWEEP} --arms single")
    assert_holds(read_json("sweep/report.json")["runs"], expected["sweep"]["report"]["runs"])
    assert {path: path.stat().st_mtime_ns for path in kept} == kept


@pytest.mark.slow
def test_a_half_done_sweep_is_finished(expected, training_folders, run):
    done = {name: read_text(f"sweep/{name}/metrics.jsonl") for name in ("single", "vtgt-3")}
    run(f"{SWEEP} --arms single vtgt")
    assert read_text("sweep/single/metrics.jsonl") == done["single"]
    assert read_text("sweep/vtgt-3/metrics.jsonl").startswith(done["vtgt-3"])
    assert_holds(training_records("sweep/vtgt-3"), expected["sweep"]["records"], 1e-3)
    single, added = read_json("sweep/report.json")["runs"]
    assert single["bleu"] == pytest.approx(expected["sweep"]["report"]["runs"][0]["bleu"])
    assert (added["arm"], added["versions"]) == ("vtgt", 3)
    assert "Vtgt" in read_text("sweep/report.md") and "<svg" in read_text("sweep/report.svg")
