"""Writes stored/. Copy this folder into a checkout of 29eb832, and there run `python -m tests.release.record`."""

import contextlib
import gzip
import hashlib
import inspect
import json
import os
import re
import shlex
import shutil
import signal
import struct
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from pathlib import Path

import paranet_jax
from paranet_jax import ParaNet, ParaStat, Reranker, Scorer
from tests.release import common, surface
from tests.release.common import MODEL_FLAGS, RUNNING, STORED, read_json, read_text, write_lines

RELEASE = Path(paranet_jax.__file__).parents[1]
RELEASE_DIGEST = "c8bc3e9c38c0469ab12d7b9ec3a13558892773164222a2d82b6c91b948e89dc7"

SYNONYMS = {"small": "little", "big": "large", "pretty": "lovely"}
SYNONYMS |= {second: first for first, second in SYNONYMS.items()}

# The toy corpus's French also stands in for Romanian, so that the model has the default preset's languages.
MODEL_CONFIG = """import paranet_jax


def get_config():
    config = paranet_jax.get_training_config()
    for code, column in (("de", "de"), ("fr", "fr"), ("ro", "fr")):
        config.data.train[code] = {"direction": f"{code}:en", "source": f"all.{column}", "target": "all.en"}
    config.data.update(directions="en:de,de:en,en:fr,fr:en,en:ro,ro:en", buckets=(14,))
    config.vocabulary.size = 500
    config.model.update(embedding=32, hidden=64, layers=1, heads=4)
    config.batch.sentences = 32
    config.optimiser.update(learning_rate=0.03, warmup=50)
    config.update(steps=2000, epochs=0, dtype="float32")
    return config
"""
TINY_CONFIG = """import paranet_jax


def get_config(architecture="transformer"):
    config = paranet_jax.get_training_config(architecture)
    config.data.root = "inputs"
    config.data.train.main = {"direction": "de:en", "source": "train.de", "target": "train.en"}
    config.data.validation.main = {"direction": "de:en", "tsv": "dev.tsv"}
    config.data.buckets = (16,)
    config.vocabulary.model = "model"
    config.model.update(embedding=8, hidden=8, layers=1, heads=2)
    config.batch.sentences = 8
    config.update(steps=30, epochs=0, dtype="float32", log_every=4)
    config.validation.update(every=10, sentences=0)
    config.checkpoint.keep = 1
    return config
"""
ARMS_CONFIG = """import paranet_jax


def get_config():
    config = paranet_jax.get_training_config()
    config.data.update(root="corpus", buckets=(16,))
    config.arm.update(source="fr-toy", target="en-toy")
    config.vocabulary.size = 300
    config.model.update(embedding=8, hidden=8, layers=1, heads=2)
    config.batch.sentences = 8
    config.optimiser.learning_rate = 0.1
    config.update(steps=30, epochs=0, dtype="float32", log_every=4)
    config.validation.update(every=10, sentences=0)
    config.checkpoint.keep = 1
    return config
"""


def run(command):
    assert common.paranet(command) == 0, command


def reworded(text):
    return re.sub(r"\w+", lambda match: SYNONYMS.get(match[0], match[0]), text)


def write_inputs():
    shutil.copytree(RELEASE / "configs", "configs", ignore=shutil.ignore_patterns("__pycache__"))
    rows = [line.split("\t") for line in read_text("configs/smoke/train.tsv").splitlines()[1:]]
    columns = dict(zip(("en", "de", "fr"), zip(*rows, strict=True), strict=True))
    for code, lines in columns.items():
        write_lines(f"all.{code}", lines)
        write_lines(f"inputs/train.{code}", lines[:150])
    write_lines("inputs/dev.tsv", [f"{german}\t{english}" for english, german, _ in rows[150:158]])

    versions = {f"{code}-toy": lines[:60] for code, lines in columns.items()}
    # This version lacks its fifth verse, and numbers the rest without a gap.
    versions["en-other"] = [reworded(text) for number, text in enumerate(versions["en-toy"], 1) if number != 5]
    for name, verses in versions.items():
        write_lines(f"inputs/{name}.tsv", [f"TOY.1.{number}\t{text}" for number, text in enumerate(verses, 1)])

    write_lines("inputs/texts.txt", common.TEXTS)
    write_lines("inputs/texts.csv", ["text,label", *(f"{text},{number}" for number, text in enumerate(common.TEXTS))])
    write_lines("inputs/pairs.tsv", ["a\tb", *map("\t".join, zip(*common.PAIRS, strict=True))])
    short = [text for text in dict.fromkeys(columns["en"]) if len(text.split()) < 8 and reworded(text) != text][:24]
    write_lines("inputs/references.tsv", [f"{text}\t{reworded(text)}" for text in short])
    rated = ["first,second,similarity,duplicate,topic"]
    for index, text in enumerate(short[:12]):
        rated.append(f"{text},{reworded(text)},{4 + index % 3 / 2},yes,{index % 4}")
        rated.append(f"{text},{short[index + 12]},{index % 3 / 2},no,{index % 4}")
    write_lines("inputs/rated.csv", rated)
    for name, content in (("model.py", MODEL_CONFIG), ("inputs/tiny.py", TINY_CONFIG), ("inputs/arms.py", ARMS_CONFIG)):
        Path(name).write_text(content)


def stop_midway(command, workdir):
    """SIGTERM comes while the first validation is being compiled, so the run ends after it."""
    environment = os.environ | {"PYTHONPATH": str(RELEASE), "JAX_ENABLE_COMPILATION_CACHE": "false"}
    process = subprocess.Popen([sys.executable, "-m", "paranet_jax", *shlex.split(command)], env=environment)
    metrics = Path(workdir, "metrics.jsonl")
    while not (metrics.exists() and '"step": 8,' in metrics.read_text()):
        assert process.poll() is None
        time.sleep(0.005)
    time.sleep(0.15)
    process.send_signal(signal.SIGTERM)
    assert process.wait() == 143 and common.training_records(workdir)[-1]["step"] == 10


@contextlib.contextmanager
def restoring(folder):
    shutil.copytree(folder, "backup")
    yield
    shutil.rmtree(folder)
    Path("backup").rename(folder)


def record_model():
    run("train --config model.py --workdir first")
    Path("first/model").rename("model")
    common.stand_in_for_hub_models()
    return common.model_results()


def record_runs():
    results = {}
    for architecture in common.ARCHITECTURES:
        workdir = f"runs/{architecture}"
        stop_midway(common.training(architecture), workdir)
        results[architecture] = {"exported": common.exported_results(architecture)}
        with restoring(workdir):
            run(common.training(architecture))
            results[architecture]["records"] = common.training_records(workdir)
    return results


def record_sweep():
    run(f"corpus prepare {common.VERSIONS} -o corpus")
    run(f"{common.SWEEP} --arms single")
    report = read_json("sweep/report.json")
    stop_midway(f"{common.SWEEP} --arms single vtgt", "sweep/vtgt-3")
    with restoring("sweep"):
        run(f"{common.SWEEP} --arms single vtgt")
        return {"report": report, "records": common.training_records("sweep/vtgt-3")}


def make_relative(path):
    path.write_bytes(path.read_bytes().replace(f"{Path.cwd()}/".encode(), b""))


def record_fitted():
    columns = "--columns first,second --rating similarity --label duplicate --group topic"
    run(f"fit -i inputs/rated.csv {columns} --trees 20 -o scorer {MODEL_FLAGS}")
    run(f"fit --reranker -i inputs/references.tsv --candidates 4 --trees 20 -o reranker {MODEL_FLAGS}")
    # The release names a model's folder by its absolute path.
    make_relative(Path("scorer/scorer.json"))
    make_relative(Path("reranker/reranker.json"))
    return {
        "scorer": common.scorer_results(Scorer.load("scorer", **RUNNING)),
        "reranker": common.reranker_results(Reranker.load("reranker", **RUNNING)),
    }


def record_lexicons():
    for code in ("de", "fr"):
        run(f"lexicon --source inputs/train.{code} --target inputs/train.en --phrase-length 2 -o lexicons/{code}-en")
    untuned = common.lexicon_results(ParaStat.load("lexicons"))
    run("tune --model lexicons -i inputs/references.tsv --sentences 8")
    tuned = common.lexicon_results(ParaStat.load("lexicons"))
    assert tuned != untuned, "The results must show whether the weights were read"
    return {"lexicons": tuned, "shortlisted": common.shortlisted_results()}


def record_cache():
    results = common.pair_results(ParaNet.load("model", cache="cache.db", **RUNNING))
    Scorer.load("scorer", cache="cache.db", **RUNNING).score(*common.PAIRS)
    return results


def record_jobs():
    """Each job is finished, then cut back to what `kill -9` leaves: a last row in the journal, half written."""
    Path("jobs").mkdir()
    entry, results = struct.Struct("<cIII"), {}
    for name, command in common.JOBS.items():
        run(f"{command} -o jobs/{name}")
        output, journal = Path("jobs", name), Path("jobs", f".{name}.paranet")
        results[name] = read_text(output)
        description, _, entries = journal.read_bytes().partition(b"\n")
        kept = entries[: entry.size * (1 + common.ROWS_DONE + 1)]
        *whole_sizes, torn_size = (size for _, size, _, _ in entry.iter_unpack(kept))
        journal.write_bytes(description + b"\n" + kept)
        output.write_bytes(output.read_bytes()[: sum(whole_sizes) + torn_size // 2])
    return results


def record_surface():
    callables, properties = {}, []
    for name in paranet_jax.__all__:
        exported = getattr(paranet_jax, name)
        # The other classes are made by `load` or `fit`.
        if inspect.isfunction(exported) or name in ("Sampling", "PairFeatures"):
            callables[name] = surface.parameters(exported)
        for member, value in inspect.getmembers(exported) if inspect.isclass(exported) else ():
            if not member.startswith("_") and isinstance(value, property):
                properties.append(f"{name}.{member}")
            elif not member.startswith("_") and getattr(value, "__module__", "").startswith("paranet_jax"):
                callables[f"{name}.{member}"] = surface.parameters(value)
    configs = {path.name: surface.config_in(path) for path in sorted(Path("configs").glob("*.py"))}
    configs["smoke.py"].pop("data.root")
    return {
        "names": paranet_jax.__all__,
        "callables": callables,
        "properties": properties,
        "commands": surface.commands(),
        "presets": {name: surface.flat(paranet_jax.get_config(name)) for name in surface.PRESETS},
        "recipes": {name: surface.flat(paranet_jax.get_training_config(name)) for name in common.ARCHITECTURES},
        "configs": configs,
    }


def unpacked(path):
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return b"".join(map(archive.read, archive.namelist()))
    return (
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" and "jobs" not in path.parts else path.read_bytes()
    )


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def store():
    folders = ["configs", "inputs", "model", "scorer", "reranker", "lexicons", "corpus", "jobs"]
    files = ["cache.db", "expected.json", "surface.json"]
    for path in Path().rglob("commit_success.txt"):  # Orbax notes where it wrote, and never reads that.
        make_relative(path)
    for path in [*map(Path, files), *(path for name in (*folders, "runs", "sweep") for path in Path(name).rglob("*"))]:
        for place in (Path.cwd(), RELEASE, sys.prefix) if path.is_file() else ():
            assert os.fsencode(place) not in unpacked(path), f"{path} names {place}"
    for name in folders:
        shutil.copytree(name, STORED / name)
    for name in files:
        shutil.copy(name, STORED)
    # These hold ten copies of a tokenizer's tables, which shrink to one.
    with tarfile.open(STORED / "training.tar.xz", "w:xz") as archive:
        for name in ("runs", "sweep"):
            archive.add(name, filter=anonymous)


def main():
    source = b"".join(path.read_bytes() for path in sorted((RELEASE / "paranet_jax").rglob("*.py")))
    if hashlib.sha256(source).hexdigest() != RELEASE_DIGEST:
        sys.exit(f"{RELEASE} is not commit 29eb832, and only that may record these fixtures")
    if STORED.exists():
        sys.exit(f"{STORED} exists; remove it first")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_inputs()
        expected = {"model": record_model()} | record_fitted() | record_lexicons()
        expected |= {"cache": record_cache(), "jobs": record_jobs(), "runs": record_runs(), "sweep": record_sweep()}
        for name, content in (("expected.json", expected), ("surface.json", record_surface())):
            Path(name).write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", "utf-8")
        store()


if __name__ == "__main__":
    main()
