"""The Ray recipe and the accelerator's benchmark, as their commands run them."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests import tiny

pytestmark = pytest.mark.slow
ON_A_LOCAL_CLUSTER = """
import ray, runpy
ray.init("local", num_cpus=4, object_store_memory=2**28, include_dashboard=False, _node_ip_address="127.0.0.1")
runpy.run_path("examples/with_ray.py", run_name="__main__")
"""


def test_ray_paraphrases_and_scores_as_one_process_does(python, net, config_file, tmp_path):
    pytest.importorskip("ray")
    texts = [*tiny.texts(9, 4), ""]
    pq.write_table(pa.table({"id": range(len(texts)), "text": texts}), tmp_path / "in.parquet")
    arguments = [tmp_path / "in.parquet", tmp_path / "out", "--model", config_file, "--min-score", 0, "--workers", 2]
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    errors = (process := python("-c", ON_A_LOCAL_CLUSTER, *arguments, **quiet)).communicate(timeout=600)[1]
    assert process.returncode == 0, errors

    rows = sorted(pq.read_table(tmp_path / "out").to_pylist(), key=lambda row: (row["id"], row["paraphrase"]))
    results = net.paraphrase(texts, min_score=0)
    expected = [(i, text) for i, result in enumerate(results) for text in sorted(one.text for one in result) or [""]]
    assert [(row["id"], row["paraphrase"]) for row in rows] == expected and len(rows) > len(texts)
    scores = net.score([texts[i] for i, _ in expected], [text for _, text in expected])
    assert [row["match"] for row in rows] == pytest.approx(scores, abs=1e-4)


def test_the_accelerator_benchmark_checks_every_job_and_writes_its_table_and_profile(python, tmp_path):
    options = ["--size", "tiny", "--no-peer", "--minutes", 30, "--output", tmp_path / "figures"]
    errors = (process := python("-m", "benchmarks.accelerator", *options, HF_HUB_OFFLINE="1")).communicate()[1]
    assert process.returncode == 0, errors
    header, _, *rows = (line.split(" | ") for line in (tmp_path / "figures.md").read_text().split("\n") if "|" in line)
    assert len(rows) == 8 and all(float(row[header.index("Largest difference from the CPU")]) < 0.1 for row in rows)
    assert list((tmp_path / "figures-profile").rglob("*.xplane.pb"))
