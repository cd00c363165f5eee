"""A user's scripts, with the commands and flags that the release documented. Training has a file of its own."""

import csv
import gzip
import io
import json
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.release.common import (
    GERMAN,
    MODEL_FLAGS,
    PAIRS,
    REWORDED,
    RUNNING_FLAGS,
    STORED,
    TEXTS,
    json_lines,
    paranet,
    read_json,
    read_text,
    write_lines,
)

TRANSLATE = f"translate --from en --to de {MODEL_FLAGS}"
PIVOT_FLAGS = "--language en --languages de,fr,ro --pivots 2 --pivot-mass 1 --cache cache.db"

EVERY_KEY = """
import paranet_jax

def get_config():
    config = paranet_jax.get_config("default")
    config.update(language="en", languages="de,fr,ro", pivots=2, pivot_mass=1.0, beam=4, length_penalty=1.0)
    config.update(fluency_prompt="", shortlist="", dtype="float32", batch_tokens=2048, cache="new.db")
    for side in (config.outbound, config.inbound):
        side.update(model="model", prompt="translate {source} to {target}: ")
    config.per_language.ro = {"outbound": {"model": "model"}, "inbound": {"prompt": config.inbound.prompt}}
    config.candidates.update(lone_pivots=1, mixture=False, samples=4)
    config.job.update(input="", input_format="", column="", header=True, output="", format="", verbatim=True)
    config.job.update(resume=False, overwrite=True, n=1, diversity=0.3, min_score=0.1, raw=False, show_pivots=True)
    config.job.update(keep=("big",), keep_pattern=("h.rse",), avoid=("loves",), sample=False)
    config.job.sampling.update(temperature=1.0, top_p=1.0, seed=0)
    config.hosts.update(enabled=False, coordinator="", count=1, index=0)
    return config
"""


def table(text, delimiter=","):
    return list(csv.DictReader(io.StringIO(text), delimiter=delimiter))


def test_the_package_runs_as_a_module(pytestconfig):
    command = [sys.executable, "-m", "paranet_jax", "--version"]
    assert subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True).startswith("paranet ")


def test_translating_arguments(run):
    assert run(TRANSLATE, *TEXTS[:2]).splitlines() == GERMAN
    prompt = "translate {source} to {target}: "
    (record,) = json_lines(
        run(f"{TRANSLATE} -n 2 --beam 4 --shortlist lexicons --format jsonl --prompt", prompt, TEXTS[0])
    )
    best, second = record["translations"]
    assert (record["source"], record["warnings"], best["text"], best["truncated"]) == (TEXTS[0], [], GERMAN[0], False)
    assert best["log_prob"] > second["log_prob"]


def test_files_formats_and_guards(run):
    rows = [json.dumps({"id": number, "question": text}) for number, text in enumerate(TEXTS[:2])]
    Path("packed").write_bytes(gzip.compress("\n".join(rows).encode()))
    command = f"{TRANSLATE} --input packed --input-format jsonl --column question --output out.csv.gz"
    run(command)
    found = table(read_text("out.csv.gz"))
    assert list(found[0]) == ["id", "question", "translation", "log_prob", "warnings"]
    assert [row["translation"] for row in found] == GERMAN
    assert paranet(command) == 1
    run(f"{command} --overwrite --format text")
    assert read_text("out.csv.gz").splitlines() == GERMAN

    write_lines("bare.tsv", [f"=1+1\t{TEXTS[0]}"])
    command = f"{TRANSLATE} -i bare.tsv --no-header --column 2"
    assert run(command).split("\t")[:3] == ["'=1+1", TEXTS[0], GERMAN[0]]
    assert run(f"{command} --verbatim").startswith("=1+1\t")


def test_paraphrasing(run):
    choices = (
        "-n 2 --diversity 0.5 --min-score 0.4 --keep big --keep-pattern h.rse --avoid loves --show-pivots --beam 4"
    )
    records = json_lines(run(f"paraphrase -i inputs/texts.txt --format jsonl {choices} {PIVOT_FLAGS} {MODEL_FLAGS}"))
    assert [record["source"] for record in records] == TEXTS
    assert records[0]["paraphrases"][0]["text"] == REWORDED[0]
    assert {"language": "de", "text": GERMAN[0]}.items() < records[0]["pivots"][0].items()
    for record, kept in ((records[1], "big"), (records[3], "horse")):
        assert 1 <= len(record["paraphrases"]) <= 2
        assert all(kept in output["text"] and output["score"] >= 0.4 for output in record["paraphrases"])
    assert "loves" not in str(records[3]["paraphrases"])
    assert TEXTS[0] in run(f"paraphrase -i inputs/texts.txt --raw {MODEL_FLAGS}").splitlines()[0].split("\t")


@pytest.mark.slow
@pytest.mark.parametrize("command", [TRANSLATE, f"paraphrase --raw {MODEL_FLAGS}"])
def test_sampling(command, run):
    def samples(seed):
        return run(f"{command} -i inputs/texts.txt -n 4 --sample --temperature 2 --top-p 0.99 --seed {seed}")

    assert samples(1) == samples(1) != samples(2)


def assert_follows_every_key(records):
    assert [record["source"] for record in records] == TEXTS and records[0]["pivots"] and Path("new.db").exists()
    (paraphrase,) = records[1]["paraphrases"]
    assert "big" in paraphrase["text"] and paraphrase["text"] != TEXTS[1]


def test_decode_py_takes_every_config_key(pytestconfig, monkeypatch):
    Path("mine.py").write_text(EVERY_KEY)
    overrides = ["--config.job.input=inputs/texts.csv", "--config.job.column=text", "--config.job.output=out.jsonl"]
    monkeypatch.setattr(sys, "argv", ["decode.py", "--config", "mine.py", *overrides])
    with pytest.raises(SystemExit) as stopped:
        runpy.run_path(str(pytestconfig.rootpath / "decode.py"), run_name="__main__")
    assert not stopped.value.code
    assert_follows_every_key(json_lines(read_text("out.jsonl")))


def test_a_config_file_serves_as_the_model(run):
    Path("mine.py").write_text(EVERY_KEY)
    assert_follows_every_key(json_lines(run("paraphrase --model mine.py -i inputs/texts.txt --format jsonl")))


@pytest.mark.slow
def test_decode_py_joins_a_cluster(pytestconfig):
    Path("mine.py").write_text(EVERY_KEY)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    keys = ["job.input=inputs/texts.txt", "job.output=out.jsonl", "hosts.enabled", f"hosts.coordinator={address}"]
    overrides = [f"--config.{key}" for key in (*keys, "hosts.count=1", "hosts.index=0")]
    subprocess.run([sys.executable, pytestconfig.rootpath / "decode.py", "--config", "mine.py", *overrides], check=True)
    assert_follows_every_key(json_lines(read_text("out.jsonl")))


def test_each_way_to_give_pairs_scores_alike(run, expected):
    write_lines("a.txt", PAIRS[0])
    write_lines("b.txt", PAIRS[1])
    write_lines("wide", ["id,left,right", *(f"7,{a},{b}" for a, b in zip(*PAIRS, strict=True))])
    write_lines("bare.tsv", map("\t".join, zip(*PAIRS, strict=True)))
    for pairs in (
        "-a a.txt -b b.txt",
        "-i a.txt --input b.txt",
        "-i wide --input-format csv --header --columns left,3 --verbatim",
        "-i bare.tsv --no-header",
    ):
        run(
            f"score {pairs} --measure pscore --union --format text --output out --overwrite {PIVOT_FLAGS} {MODEL_FLAGS}"
        )
        assert list(map(float, read_text("out").split())) == pytest.approx(expected["cache"]["union"], abs=2e-3)
    score = float(run(f"score {MODEL_FLAGS}", TEXTS[0], REWORDED[0]))
    assert score == pytest.approx(expected["cache"]["match"][0], abs=2e-3)


def test_aligning(run):
    command = f"align --picture links.svg --format jsonl {PIVOT_FLAGS} {MODEL_FLAGS}"
    (record,) = json_lines(run(command, TEXTS[0], REWORDED[0]))
    assert {"a", "b", "words_a", "words_b", "links", "unaligned_a", "unaligned_b", "matrix"} <= record.keys()
    assert [2, 2] in record["links"] and "<svg" in read_text("links.svg")
    assert "2-2" in run(f"align -i inputs/pairs.tsv --format text {MODEL_FLAGS}").splitlines()[0].split()


def test_fitting_a_scorer(run):
    columns = "--input-format csv --header --columns 1,2 --rating similarity --label duplicate --group topic"
    printed = run(
        f"fit -i inputs/rated.csv {columns} --trees 5 --seed 1 -o scorer --overwrite {PIVOT_FLAGS} {MODEL_FLAGS}"
    )
    assert "pearson" in printed and "threshold" in printed
    Path("model").rename("moved")
    rows = table(run(f"score -i inputs/pairs.tsv --scorer scorer --model moved {RUNNING_FLAGS}"), "\t")
    scores = [float(row["score"]) for row in rows]
    assert min(scores[:4]) > max(scores[4:]) and rows[-1]["label"].lower() == "false"


@pytest.mark.slow
def test_fitting_and_evaluating_a_reranker(run):
    run(f"fit --reranker -i inputs/references.tsv --sentences 8 --candidates 4 --trees 5 -o mine {MODEL_FLAGS}")
    assert 0 <= read_json("mine/reranker.json")["trust"] <= 1
    assert REWORDED[0] in run(f"paraphrase --reranker mine {RUNNING_FLAGS}", TEXTS[0]).splitlines()
    command = (
        f"evaluate reranker mine inputs/references.tsv --sentences 4 --format json --cache cache.db {RUNNING_FLAGS}"
    )
    report = json.loads(run(command))
    (summary,) = report["summary"].values()
    assert len(report["sentences"]) == 4 and summary["reranked"]["mean"] > summary["copy"]["mean"]


def test_building_and_tuning_a_lexicon(run):
    run("lexicon --source inputs/train.de --target inputs/train.en --phrase-length 2 -o lexicons/de-en --overwrite")
    for name in ("counts.tsv", "phrase-table.gz", "source.arpa.gz"):
        assert "Hund" in read_text(f"lexicons/de-en/{name}")
    assert "dog" in read_text("lexicons/de-en/target.arpa.gz")
    assert "Hund\tdog\t" in read_text("lexicons/de-en/lexicon.tsv")

    weights = Path("lexicons/weights.en.json")
    weights.unlink()
    run("tune --model lexicons --input inputs/references.tsv --sentences 4 --language en --languages de --pivots 2")
    assert weights.exists()
    assert REWORDED[0] in run("paraphrase --model lexicons --min-score 0", TEXTS[0]).splitlines()
    assert 0 < float(run("score --model lexicons", TEXTS[0], REWORDED[0])) < 1


def test_a_lexicon_takes_given_alignments(run):
    for name, line in (("source", "roter Hund"), ("target", "dog red"), ("links", "0-1 1-0")):
        write_lines(name, [line] * 3)
    run("lexicon --source source --target target --from de --to en --alignments links --output mine")
    assert {"roter\tred", "Hund\tdog"} <= {
        line.rpartition("\t")[0] for line in read_text("mine/lexicon.tsv").split("\n")
    }


def test_mining(run):
    write_lines("given.txt", REWORDED)
    run(
        f"mine -i inputs/texts.csv --column text --paraphrases given.txt --min-count 2 -o out --overwrite {MODEL_FLAGS}"
    )
    lines = read_text("out").splitlines()
    assert any(line.startswith("[X] ||| small ||| little ||| ") and "Count=2" in line for line in lines)
    assert not any("Count=1 " in line for line in lines)
    assert "||| small ||| little |||" in run(f"mine -i inputs/texts.txt -n 1 {PIVOT_FLAGS} {MODEL_FLAGS}")


@pytest.mark.parametrize("model", ["lexicons", pytest.param("model", marks=pytest.mark.slow)])
def test_evaluating_generation(model, run):
    flags = "--sentences 4 --diversity 0.3 --dtype float32 --no-judge --judge-dtype float32 --format json"
    report = json.loads(run(f"evaluate generation inputs/references.tsv --model {model} {flags}"))
    (summary,) = report["summary"].values()
    assert len(report["sentences"][model]) == 4 and summary[model]["ibleu"]["mean"] > summary["copy"]["ibleu"]["mean"]


@pytest.mark.parametrize(
    ("task", "flags", "metric"),
    [
        (
            "sts",
            "--model lexicons --languages de --pivots 1 --sweep 1,2 --sweep-pairs 8 --picture k.svg --overwrite",
            "Pearson",
        ),
        ("pit", "--model lexicons --languages de --train rated --train-pairs 20 --no-sweep", "Pearson"),
        pytest.param("ppdb", f"--languages de --no-sweep {MODEL_FLAGS}", "Spearman", marks=pytest.mark.slow),
    ],
)
def test_evaluating_similarity(task, flags, metric, run):
    layout = {"sts": "{0}\t{1}\t{2}", "pit": "{3}\ttopic\t{1}\t{2}\t{0}", "ppdb": "{0}\t[X]\t{1}\t{2}\t1,2"}[task]
    rows = table(read_text(STORED / "inputs/rated.csv"))
    cells = [(int(float(row["similarity"])), row["first"], row["second"], row["topic"]) for row in rows]
    write_lines("rated", [layout.format(*row) for row in cells])
    report = json.loads(run(f"evaluate {task} rated --pairs 20 --trees 5 --no-embedder --format json {flags}"))
    assert report["pairs"] == 20 and report["languages"]["de"]["pscore"][metric]["mean"] > 0.5
    assert Path("k.svg").exists() == ("--picture" in flags)


def test_evaluating_submitted_outputs(run):
    write_lines("test.label", ["true\t1.0", "true\t0.8", "----\t0.6", "false\t0.2", "false\t0.0"])
    write_lines("ours", ["true\t0.9", "false\t0.4", "true\t0.9", "true\t0.7", "true\t0.6"])
    report = json.loads(run("evaluate pit test.label --outputs ours --format json"))
    assert report["systems"]["ours"]["F1"]["mean"] == pytest.approx(0.4)


def test_a_fault_is_a_line_and_a_status(capsys):
    assert paranet("paraphrase --model ./missing", TEXTS[0]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "missing" in line
