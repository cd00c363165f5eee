import json
from pathlib import Path

import pytest

from paranet_jax.cli.main import main
from tests import tiny

A, B, C = tiny.texts(3, 0)
ROWS = f"{A}\t{B}\n{A}\t{'cat ' * 600}\n{C}\t{B}\n"


@pytest.fixture
def paranet(tmp_path, monkeypatch, capsys, config_file):
    monkeypatch.chdir(tmp_path)
    Path("in.tsv").write_text(ROWS)
    return lambda *arguments: (main([*arguments, "--model", config_file]), *capsys.readouterr())


def test_scores_are_the_library_s_and_a_long_text_stops_nothing(paranet, net):
    status, _, errors = paranet("score", "-i", "in.tsv", "-o", "out.jsonl")
    first, long, last = map(json.loads, Path("out.jsonl").read_text().splitlines())
    expected = net.score([A, C], B).round(4)
    assert (status, first, last["score"]) == (0, {"a": A, "b": B, "score": expected[0]}, expected[1])
    assert long["score"] is None and f"line 2: {long['warnings'][0]}" in errors
    assert errors.count(f"paranet: signature {net.signature()}\n") == 1
    errors = paranet("score", "-i", "in.tsv", "-o", "out.jsonl", "--resume", "--measure", "pscore")[2]
    assert "measure = 'match', not 'pscore'" in errors


def test_alignments_are_the_library_s_in_every_format(paranet, net):
    expected = net.align(A, B)
    record = json.loads(paranet("align", A, B, "--format", "jsonl")[1])
    assert list(record) == ["a", "b", "words_a", "words_b", "links", "unaligned_a", "unaligned_b", "matrix"]
    assert (record["matrix"], record["unaligned_b"]) == (expected.matrix.round(3).tolist(), expected.unaligned_b)

    Path("in.tsv").write_text("".join(ROWS.splitlines(keepends=True)[:2]))
    first, long = (line.split("\t")[2:] for line in paranet("align", "-i", "in.tsv")[1].splitlines())
    assert (first[0].split(), first[2].split()) == (expected.words_a, [f"{i}-{j}" for i, j in expected.links])
    assert long == [""] * 5

    lines = paranet("align", A, B, "--picture", "links.svg")[1].splitlines()
    linked = [[expected.words_a[i], "->", expected.words_b[j]] for i, j in expected.links]
    assert linked and [line.split() for line in lines if "->" in line] == linked
    assert "<svg" in Path("links.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("score x y --union", "no pivots to unite"),
        ("score x y --scorer s --pivot-mass 0.5", "--pivot-mass does not apply"),
        ("paraphrase x --reranker r --diversity 0.5", "--diversity does not apply"),
        ("paraphrase x --reranker r", "No such folder: r"),
        ("evaluate sts in.tsv", "line 1 is not a rating and two texts"),
        ("evaluate ppdb in.tsv --sweep 1,many", "Each number of --sweep"),
        ("score x y -o old.svg --overwrite --cache ./old.svg", "also the cache"),
        ("align x y --picture old.svg", "old.svg exists"),
        ("align x y --picture new.jpg", "ends in .svg or .png"),
        ("align x y --picture nowhere/new.svg", "a folder that exists"),
        ("align x y --picture new.svg -o new.svg", "also the output"),
        ("align -i in.tsv --picture new.svg", "draws one pair"),
        ("fit -i in.tsv -o s", "no column to learn from"),
        ("fit -i in.tsv -i in.tsv -o s", "give -i once"),
        ("fit -i in.tsv -o s --trees 0", "--trees must be"),
        ("fit -i in.tsv -o s --sentences 5", "only with --reranker"),
        ("fit -i in.tsv -o s --reranker --rating 3", "--rating does not apply"),
    ],
)
def test_faults_are_found_before_the_models_load(paranet, monkeypatch, arguments, message):
    monkeypatch.setattr("paranet_jax.ParaNet.load", pytest.fail)
    Path("old.svg").write_text("mine")
    status, _, errors = paranet(*arguments.split())
    assert status == 1 and message in errors and errors.count("\n") == 1
