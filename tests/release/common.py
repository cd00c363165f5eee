"""What the recording and the tests share: the commands, the texts, and ways to read results."""

import gzip
import json
import re
import shlex
from pathlib import Path

import pytest

from paranet_jax import ParaNet, Translator
from paranet_jax.cli.main import main

STORED = Path(__file__).parent / "stored"

# The same everywhere, so that few shapes are compiled.
RUNNING = {"dtype": "float32", "batch_tokens": 2048}
RUNNING_FLAGS = "--dtype float32 --batch-tokens 2048"
MODEL_FLAGS = f"--model model {RUNNING_FLAGS}"

TEXTS = [
    "The small dog finds the book.",
    "The big woman sees the pretty house.",
    "The little man draws the large apple.",
    "The lovely child likes the small horse.",
]
REWORDED = [
    "The little dog finds the book.",
    "The large woman sees the lovely house.",
    "The small man draws the big apple.",
    "The pretty child likes the little horse.",
]
UNRELATED = [*TEXTS[1:], TEXTS[0]]
GERMAN = ["Der kleine Hund findet das Buch.", "Die große Frau sieht das hübsche Haus."]
PAIRS = (TEXTS + TEXTS, REWORDED + UNRELATED)
MEASURES = ("match", "cross-likelihood", "pscore", "token-mix", "sentence-mix")
ARCHITECTURES = ("transformer", "gru", "lstm")

JOBS = {
    "preset.csv": f"paraphrase -i inputs/texts.csv --column text {RUNNING_FLAGS}",
    "paraphrases.jsonl": f"paraphrase -i inputs/texts.txt {MODEL_FLAGS}",
    "chosen.tsv": f"paraphrase -i inputs/texts.txt -n 2 --keep dog --avoid loves --min-score 0.5 {MODEL_FLAGS}",
    "reranked.jsonl": f"paraphrase -i inputs/texts.txt --reranker reranker {RUNNING_FLAGS}",
    "parastat.txt": "paraphrase -i inputs/texts.txt --model lexicons",
    "translations.jsonl.gz": f"translate -i inputs/texts.txt --from en --to de {MODEL_FLAGS}",
    "scores.jsonl": f"score -i inputs/pairs.tsv {MODEL_FLAGS}",
    "fitted.csv": f"score -i inputs/pairs.tsv --scorer scorer {RUNNING_FLAGS}",
    "links.tsv": f"align -i inputs/pairs.tsv {MODEL_FLAGS}",
}
"""The command for each output in jobs/."""
ROWS_DONE = 2

VERSIONS = "inputs/fr-toy.tsv inputs/en-toy.tsv inputs/en-other.tsv inputs/de-toy.tsv"
SWEEP = "sweep --config inputs/arms.py --workdir sweep --versions 3"

_NUMBER = re.compile(r"(-?\d+\.\d+(?:e-?\d+)?)")


def paranet(command, *arguments):
    """The exit status. `command` is cut as a shell would, and `arguments` are passed as they are."""
    return main([*shlex.split(command), *arguments])


def training(architecture):
    return f"train --config inputs/tiny.py:{architecture} --workdir runs/{architecture}"


def stand_in_for_hub_models():
    """A folder comes before the hub model of the same name, so the presets' T5 models become the tiny one."""
    for name in ("google-t5/t5-small", "google/flan-t5-base", "google/flan-t5-small"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).symlink_to("../model")


def read_text(path):
    content = Path(path).read_bytes()
    return (gzip.decompress(content) if str(path).endswith(".gz") else content).decode()


def read_json(path):
    return json.loads(read_text(path))


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_lines(path, lines):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(f"{line}\n" for line in lines), "utf-8")


def training_records(workdir):
    records = json_lines(read_text(f"{workdir}/metrics.jsonl"))
    return [{key: value for key, value in record.items() if key != "tokens_per_second"} for record in records]


def words_and_numbers(text):
    """With the decimals as floats, so that they can be compared with a tolerance."""
    return [float(part) if index % 2 else part for index, part in enumerate(_NUMBER.split(text))]


def assert_holds(found, recorded, tolerance=2e-3, place="result"):
    """`found` has all that was recorded. A dictionary may have gained keys."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert key in found, f"{place} lacks {key}"
            assert_holds(found[key], value, tolerance, f"{place}.{key}")
    elif isinstance(recorded, list):
        assert len(found) == len(recorded), f"{place} is {found}, not {recorded}"
        for index, value in enumerate(recorded):
            assert_holds(found[index], value, tolerance, f"{place}[{index}]")
    elif isinstance(recorded, float):
        assert found == pytest.approx(recorded, rel=tolerance, abs=tolerance), f"{place} is {found}, not {recorded}"
    else:
        assert found == recorded, f"{place} is {found!r}, not {recorded!r}"


def scored_texts(results):
    return [[[paraphrase.text, paraphrase.score] for paraphrase in result] for result in results]


def model_results():
    translator, net = Translator.load("model", "en", "de", **RUNNING), ParaNet.load("model", **RUNNING)
    return {
        "translations": [[result[0].text, result[0].log_prob] for result in translator.translate(TEXTS)],
        "log_prob": translator.log_prob(TEXTS[:2], GERMAN).tolist(),
        "languages": net.languages,
        "vectors": net.embed(TEXTS[:2]).tolist(),
    }


def exported_results(architecture):
    translator = Translator.load(f"runs/{architecture}/model", "de", "en", **RUNNING)
    return translator.log_prob(GERMAN, TEXTS[:2]).tolist()


def pair_results(net):
    """Between them, these use each kind of entry in a cache."""
    alignment = net.align(TEXTS[0], REWORDED[0])
    scores = {measure: net.score(*PAIRS, measure=measure).tolist() for measure in MEASURES}
    return scores | {
        "union": net.score(*PAIRS, measure="pscore", union=True).tolist(),
        "matrix": alignment.matrix.tolist(),
    }


def scorer_results(scorer):
    return {
        "scores": scorer.score(*PAIRS).tolist(),
        "labels": scorer.predict(*PAIRS).tolist(),
        "threshold": scorer.threshold,
        "validation": scorer.validation,
        "signature": scorer.signature,
    }


def reranker_results(reranker):
    return {
        "paraphrases": scored_texts(reranker.paraphrase(TEXTS)),
        "candidates": reranker.candidates,
        "validation": reranker.validation,
        "signature": reranker.signature,
    }


def lexicon_results(stat):
    return {
        "languages": stat.languages,
        "paraphrases": scored_texts(stat.paraphrase(TEXTS, min_score=0)),
        "scores": stat.score(*PAIRS).tolist(),
        "log_prob": stat.log_prob(*PAIRS).tolist(),
    }


def shortlisted_results():
    translator = Translator.load("model", "en", "de", shortlist="lexicons/de-en", **RUNNING)
    return [[result[0].text, result[0].log_prob] for result in translator.translate(TEXTS)]
