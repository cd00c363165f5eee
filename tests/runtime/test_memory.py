"""The largest batches of the published models' sizes fit an accelerator, by the shapes of their arrays."""

from collections import defaultdict

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from benchmarks.stand_ins import as_accelerator, replaying
from paranet_jax.checkpoints.t5 import t5_config
from paranet_jax.config import MAX_BEAM
from paranet_jax.models.deberta import Deberta, DebertaConfig
from paranet_jax.models.t5 import T5
from paranet_jax.runtime import batching, devices, scoring
from paranet_jax.runtime.batching import Hypothesis, Request
from paranet_jax.runtime.compiling import Program
from paranet_jax.search.beam import BeamSearch
from paranet_jax.search.branching import Branching
from paranet_jax.search.logit_bias import LogitBias
from paranet_jax.search.loop import Rules
from tests.runtime.footprint import peak, size

FLAN_T5_BASE = {"d_model": 768, "num_heads": 12, "num_layers": 12, "feed_forward_proj": "gated-gelu"}
TRANSLATORS, REWRITER_AND_CRITIC = 0.62e9, 1.4e9
"""Their weights in bfloat16, with the largest critic."""


class Measured(Exception):
    pass


def shapes_of(build):
    weights, blueprint = devices.taken_apart(jax.eval_shape(lambda: build(lambda _, *shape: jnp.zeros(shape))))
    return devices.PlacedModel(weights, blueprint, False)


@pytest.fixture(scope="module")
def t5():
    return shapes_of(lambda tensors: T5(t5_config(FLAN_T5_BASE, False, "bfloat16"), tensors))


@pytest.fixture(params=[16, 80])
def device(request, t5, monkeypatch):
    """Its hardware, its free bytes, and a list that gets each program's name and peak in place of running it."""
    peaks = []

    def measured(program, models, *rows):
        def function(models, *rows):
            return program._function([model() for model in models], *program._static, *rows)

        with devices.working_on(mesh):
            traced, results = jax.make_jaxpr(function, return_shape=True)(models, *rows)
        arguments, name = traced.jaxpr.invars[len(jax.tree.leaves(models)) :], program._function.__name__
        donated = arguments[: len(jax.tree.leaves(rows[0]))] if name in ("admit", "advance") else []
        peaks.append((name, peak(traced.jaxpr, donated) + size(rows) - size([v.aval for v in donated])))
        if name in ("force", "classify"):
            raise Measured
        return results

    monkeypatch.setattr(Program, "__call__", measured)
    with as_accelerator(request.param):
        mesh = devices.make_mesh(jax.devices()[:1])
        hardware = devices.Hardware.of(mesh, None, devices.cache_bytes_per_token(t5, mesh))
        yield hardware, devices.kind_of(mesh).memory - TRANSLATORS, peaks


def test_the_estimate_is_no_less_than_what_the_compiler_takes():
    def function(x, weight):
        return jax.lax.fori_loop(0, 3, lambda _, x: jax.nn.softmax(x @ weight) @ weight.T, x)

    arguments = jnp.zeros((64, 32)), jnp.zeros((32, 512))
    taken = jax.jit(function).lower(*arguments).compile().memory_analysis().temp_size_in_bytes
    assert 64 * 512 * 4 <= taken <= peak(jax.make_jaxpr(function)(*arguments).jaxpr, []) <= 4 * taken


@pytest.mark.slow
@pytest.mark.parametrize(
    ("strategy", "pivots", "source", "longest"),
    [
        (Branching(3, 2.5), 1, 64, 512),
        (Branching(32, 2.5, results=132), 1, 512, 512),
        (BeamSearch(4), 12, 64, 512),
        (BeamSearch(MAX_BEAM), 1, 512, 512),
        (BeamSearch(4), 600, 64, 64),
    ],
    ids=["default", "widest rewriting", "12 pivots", "widest beam", "600 pivots"],
)
def test_a_full_pool_fits_as_its_outputs_grow_to_the_longest(t5, device, strategy, pivots, source, longest):
    hardware, free, peaks = device
    sources = (((5,) * source, 1 / pivots),) * pivots
    requests = [Request((sources,), longest, seed, (LogitBias(0, 0.0),)) for seed in range(2048 // pivots + 1)]
    slots = (batching.buckets.pivot_bucket(pivots),)
    pool, most = batching._Pool([t5], hardware, Rules(strategy, 0, 1, 32_000), slots, 256, requests), 0
    while pool.cache_length < longest:
        for stage in (pool._fit, pool._admit, pool._advance):
            state, arrivals = size(pool.state), size(pool.arrivals)
            stage()
            besides = {"admit": 0, "advance": arrivals, "resize": arrivals}
            most = max([most, *(taken + besides.get(name, state + arrivals) for name, taken in peaks)])
            peaks.clear()
        pool.lengths[:] = pool.cache_length
    assert most * (1 if pool.is_oversized else devices.STREAMS) <= free - REWRITER_AND_CRITIC * isinstance(
        strategy, Branching
    )


@pytest.mark.slow
@pytest.mark.parametrize("length", [16, 512])
def test_the_largest_batches_of_scoring_fit(t5, device, length):
    hardware, free, peaks = device
    large = DebertaConfig(
        vocab=128_100,
        width=1024,
        heads=16,
        feed_forward=4096,
        layers=24,
        position_buckets=256,
        labels=3,
        max_distance=512,
        epsilon=1e-7,
        dtype="bfloat16",
    )
    critic, texts = shapes_of(lambda tensors: Deberta(large, tensors)), [(n,) * length for n in range(512)]
    for results in (
        scoring.force(t5, hardware, 0, [(text[:16], text) for text in texts], attend=True),
        scoring.force(t5, hardware, 0, [(texts[0], text) for text in texts], attend=True),
        scoring.pair_logits(critic, devices.Hardware.of(hardware.mesh, None), texts),
    ):
        with pytest.raises(Measured):
            next(results)
    assert devices.STREAMS * max(taken for _, taken in peaks) <= free - REWRITER_AND_CRITIC


def test_a_file_of_any_lengths_compiles_a_bounded_number_of_programs(t5):
    """The figures are those of docs/how-to/accelerators.md."""
    random, shapes = np.random.default_rng(0), set()
    rules, bias = Rules(Branching(3, 2.5), 0, 1, 32_000), (LogitBias(0, 0.0),)
    with as_accelerator():
        mesh = devices.make_mesh(jax.devices()[:1])
        hardware = devices.Hardware.of(mesh, None, devices.cache_bytes_per_token(t5, mesh))
        for count in (1, 10, 100, 300, 1000, 3000) * 3:
            lengths = random.lognormal(random.uniform(2.5, 4.5), 0.7, count).clip(2, 256).astype(int).tolist()
            sources = [(number + 2, *[5] * length) for number, length in enumerate(lengths)]
            requests = {
                source: Request((((source, 1.0),),), min(512, 2 * len(source)), biases=bias) for source in sources
            }
            outputs = {
                (source, 0): [(source[:1] * random.integers(1, requests[source].max_length), -1.0)]
                for source in sources
            }
            pairs = [source * 2 for source in sources]
            recorded = {
                "search": {key: [Hypothesis(*row[0])] for key, row in outputs.items()},
                "classify": defaultdict(float, {b"": 0.0}),
            }
            with replaying(recorded) as usage:
                assert len(list(batching.search([t5], hardware, rules, requests))) == count
                list(scoring.pair_logits(t5, devices.Hardware.of(mesh, None), pairs))
            shapes |= usage.shapes
    assert 30 < len(shapes) <= 58
