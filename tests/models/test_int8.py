import jax
import numpy as np
import pytest

from paranet_jax.models import int8


@pytest.mark.parametrize("rows", [1, 5, 64])
def test_matmul_is_close_and_each_row_stands_alone(rows):
    random = np.random.default_rng(rows)
    weight = random.normal(size=(96, 256)).astype(np.float32)
    x = (random.normal(size=(rows, 256)) * 10.0 ** random.integers(-3, 4, (rows, 1))).astype(np.float32)
    stored = int8.quantise(weight, None)
    result, exact = int8.matmul(x, *stored), x @ weight.T
    assert (np.linalg.norm(result - exact, axis=1) < 0.02 * np.linalg.norm(exact, axis=1)).all()
    np.testing.assert_allclose(int8.matmul(x[:1], *stored), result[:1], rtol=1e-6)


def test_input_sizes_reduce_the_error_from_outliers():
    random = np.random.default_rng(0)
    sizes = np.where(np.arange(256) < 3, 100, 1).astype(np.float32)
    weight, x = (
        random.normal(size=(96, 256)).astype(np.float32),
        random.normal(size=(8, 256)).astype(np.float32) * sizes,
    )
    plain, balanced = (np.abs(int8.matmul(x, *int8.quantise(weight, s)) - x @ weight.T).mean() for s in (None, sizes))
    assert balanced < plain / 2


def test_batched_products_equal_numpy_under_vmap():
    random = np.random.default_rng(0)
    left, right = random.random((2, 3, 4, 16), np.float32), random.integers(-127, 128, (2, 3, 16, 5), np.int8)
    for product in (int8.signed_product, int8.unsigned_product):
        np.testing.assert_allclose(jax.jit(jax.vmap(product))(left, right), left @ right, atol=3)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="int8 runs only on a CPU")
def test_xla_multiplies_the_weights_as_bytes():
    """If it widens them first, results are right but five times slower."""
    stored = int8.quantise(np.ones((512, 768), np.float32), None)
    program = jax.jit(jax.vmap(int8.matmul, (0, None, None))).lower(np.ones((8, 4, 768), np.float32), *stored)
    assert "s32[512,768]" not in program.compile().as_text()
