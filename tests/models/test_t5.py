import jax
import numpy as np
import pytest

from paranet_jax.checkpoints.loading import load_checkpoint
from paranet_jax.runtime.scoring import force
from paranet_jax.translation.engine import Engine
from tests import tiny
from tests.reference import ATTENDED, recorded


@pytest.mark.parametrize("kind", tiny.KINDS)
def test_logits_match_transformers_on_long_input(kind, tmp_path):
    model = load_checkpoint(tiny.write_checkpoint(tmp_path, 0, **tiny.KINDS[kind]), "float32").model
    source, target = tiny.long_pair()
    np.testing.assert_allclose(tiny.logits(model, source, [target])[0, ::10, :4], recorded(kind), atol=1e-4)


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("bfloat16", 0.03), pytest.param("int8", 0.06, marks=tiny.needs_int8)]
)
@pytest.mark.parametrize("kind", ["relu", "gated-gelu"])
def test_smaller_types_stay_close_to_float32(kind, dtype, tolerance, tmp_path):
    folder = tiny.write_checkpoint(tmp_path, 0, **tiny.KINDS[kind])
    source, target = (row[:30] for row in tiny.long_pair())
    exact, rough = (
        tiny.logits(load_checkpoint(folder, precision).model, source, [target]) for precision in ("float32", dtype)
    )
    assert 0 < np.abs(rough - exact).mean() < tolerance * exact.std()


def test_cached_steps_with_reordering_equal_teacher_forcing(model):
    random = np.random.default_rng(0)
    source, mask = np.array(tiny.ids("the cat sees a dog")), np.ones(6, bool)
    memory = jax.jit(lambda: model.cross_cache(model.encode(source, mask), mask))()
    step = jax.jit(model.step)
    cache, prefixes = model.new_cache(memory, 3, 8), np.zeros((3, 1), int)
    for position in range(8):
        states, cache = step(memory, cache, prefixes[:, -1], position)
        expected = tiny.logits(model, source, np.roll(prefixes, -1, axis=1))[:, -1]
        np.testing.assert_allclose(model.logits(states), expected, atol=1e-4)
        parents = random.integers(0, 3, 3)
        cache, prefixes = model.reorder(cache, parents), np.column_stack([prefixes[parents], random.integers(3, 23, 3)])


def test_attention_matches_transformers_at_the_step_that_reads_each_token(tmp_path):
    engine = Engine.load(tiny.write_checkpoint(tmp_path, 0, num_decoder_layers=6), "float32", 8192, None)
    ((_, reading),) = force(engine.model, engine.hardware, tiny.START, [tuple(map(tiny.ids, ATTENDED))], attend=True)
    np.testing.assert_allclose(reading.attention, np.array(recorded("attention"))[1:, :-1], atol=1e-4)
