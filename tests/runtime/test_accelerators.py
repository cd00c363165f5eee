"""An accelerator's number type, batch sizes and branches, on whatever device there is."""

import re
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from benchmarks.stand_ins import as_accelerator
from paranet_jax import ParaNet, ParaNetError, Translator
from paranet_jax.models.platforms import traced_for
from paranet_jax.runtime import devices, scoring
from paranet_jax.runtime.compiling import Program
from paranet_jax.runtime.hosts import slurm_gpus
from tests import tiny

TEXTS, OTHERS = tiny.texts(12, 5), tiny.texts(12, 6, longest=40)


def test_bfloat16_searches_and_scores_as_float32_does_and_its_programs_lower(folder, translator, monkeypatch):
    lowered, call = {}, Program.__call__

    def lowering(program, models, *rows):
        for target, platform in (("cuda", "gpu"), ("tpu", "tpu")):
            if (key := (program._function.__name__, target)) not in lowered:
                with monkeypatch.context() as patch:
                    patch.setattr(devices, "_described", lambda _, kind=platform: devices.DeviceKind(kind, 2**34))
                    lowered[key] = program.traced(models, rows, target)
        return call(program, models, *rows)

    with as_accelerator(), monkeypatch.context() as patch:
        patch.setattr(Program, "__call__", lowering)
        rounded = Translator.load(folder, "fr", "en", prompt="")
        found, scores = rounded.translate(TEXTS, max_length=12), rounded.log_prob(TEXTS, TEXTS[::-1])
        assert (rounded.engine.dtype, rounded.engine.hardware.batch_tokens) == ("bfloat16", 524_288)
    assert scores == pytest.approx(translator.log_prob(TEXTS, TEXTS[::-1]), rel=0.02)
    exact = translator.translate(TEXTS, max_length=12)
    alike = [(a[0].log_prob, b[0].log_prob) for a, b in zip(found, exact, strict=True) if a[0].text == b[0].text]
    assert len(alike) >= 9 and all(a == pytest.approx(b, abs=0.3) for a, b in alike)

    assert {name for name, _ in lowered} >= {"encode", "begin", "admit", "advance", "cross_cache", "force"}
    assert all(exported.platforms == (target,) for (_, target), exported in lowered.items())
    modules = {target: lowered["advance", target].mlir_module() for target in ("cuda", "tpu")}
    assert not any(
        "paranet_" in line for text in modules.values() for line in text.split("\n") if "custom_call" in line
    )
    writes = {target: len(re.findall(r"stablehlo.scatter.*\n.*tensor<bf16>", text)) for target, text in modules.items()}
    assert writes["cuda"] > 0 == writes["tpu"]


def test_a_tpu_writes_its_cache_by_a_mask_with_the_same_results(folder, translator):
    with as_accelerator(platform="tpu"):
        masked = Translator.load(folder, "fr", "en", prompt="", dtype="float32", batch_tokens=8192)
        found = masked.translate(TEXTS, max_length=12)
    for a, b in zip(found, translator.translate(TEXTS, max_length=12), strict=True):
        assert [(one.text, pytest.approx(one.log_prob, abs=1e-3)) for one in a] == [(t.text, t.log_prob) for t in b]


def test_pairs_are_matched_on_the_device_as_on_the_host(settings, net):
    a = [*TEXTS, "THE CAT SEES", "Ünknown 😀😀 cat's", "", " ".join(["cat"] * 200)]
    b = [*OTHERS, "The Dog, here!", "a cat", "dog", "the cat"]
    with as_accelerator():
        placed = ParaNet.load(settings | {"batch_tokens": 65_536})
        scores, vectors, same = placed.score(a, b), placed.embed(a), placed.score(a, b, measure="equivalence")
    assert scores == pytest.approx(net.score(a, b), abs=1e-4) and scores.std() > 0.05
    assert vectors == pytest.approx(net.embed(a), abs=1e-4)
    assert same == pytest.approx(net.score(a, b, measure="equivalence"), abs=1e-4)


def test_a_few_pairs_get_a_small_batch():
    hardware = devices.Hardware(devices.make_mesh(jax.devices()[:1]), 524_288, is_accelerator=True)
    sizes = [scoring._planned(hardware, dict.fromkeys(range(n), 32), scoring._pairs_per_device)[0][1] for n in (1, 500)]
    assert sizes == [12, 204]


def test_the_targets_of_one_source_are_divided_between_the_devices():
    pairs = [((5, 6, 1), (token, 1)) for token in range(1000)]
    (batch,) = scoring._batches(pairs, 4096, 8)
    rows = len(batch) // 8
    assert Counter(row // rows for row, group in enumerate(batch) for _ in group.targets) == dict.fromkeys(
        range(8), 125
    )


@pytest.mark.parametrize("room", [64, 0])
def test_scoring_halves_its_batches_when_memory_runs_out(translator, monkeypatch, room):
    expected, call = translator.log_prob(TEXTS, TEXTS[::-1]), Program.__call__
    engine = replace(translator.engine, hardware=replace(translator.engine.hardware, batch_tokens=32_768))
    refused = []

    def crowded(program, models, *rows):
        if program._function.__name__ == "cross_cache" and len(rows[0]) * 32 > room:
            refused.append(len(rows[0]))
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 1 bytes.")
        return call(program, models, *rows)

    monkeypatch.setattr(Program, "__call__", crowded)
    larger = Translator(engine, "fr", "en", "")
    if room:
        assert larger.log_prob(TEXTS, TEXTS[::-1]) == pytest.approx(expected, abs=1e-4) and max(refused) == 8
    else:
        with pytest.raises(ParaNetError, match="too little memory for one text"):
            larger.log_prob(TEXTS, TEXTS[::-1])


@pytest.mark.parametrize(
    ("capability", "dtype"), [("7.0", "float32"), ("7.5", "float32"), ("8.0", "bfloat16"), ("10.0", "bfloat16")]
)
def test_an_older_gpu_gets_float32(capability, dtype):
    class Device:
        platform, compute_capability, memory_stats = "gpu", capability, lambda _: {"bytes_limit": 2**34}

    assert devices.choose_dtype("auto", SimpleNamespace(local_devices=[Device()])) == dtype


def test_a_trace_for_one_platform_is_not_reused_for_another():
    from paranet_jax.models.attention import key_values

    cached = jax.jit(lambda both: key_values(both, "bfloat16"))
    for platform, dtype in (("cpu", np.float32), ("gpu", jnp.bfloat16)):
        with traced_for(platform):
            assert cached(jnp.zeros((3, 2, 1, 4))).keys.dtype == dtype


@pytest.mark.parametrize(("tasks", "gpus"), [("2", [0, 1, 2, 3]), ("8", None)])
def test_the_only_slurm_task_of_a_node_gets_all_its_gpus(tasks, gpus):
    job = {"SLURM_STEP_NUM_NODES": "2", "SLURM_STEP_NUM_TASKS": tasks, "CUDA_VISIBLE_DEVICES": "4,5,6,7"}
    assert slurm_gpus(job) == gpus and slurm_gpus({}) is None
