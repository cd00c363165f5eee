"""A pool keeps to its memory budget, and its results do not depend on that."""

import jax
import pytest

from paranet_jax import ParaNetError
from paranet_jax.runtime import batching, buckets

TEXTS = [f"the cat {word} a dog" for word in ("sees", "hears", "likes", "and", "not", "now", "here", "go")]


def texts_of(results):
    return [[found.text for found in result] for result in results]


def test_outputs_that_outgrow_the_cache_take_slots_from_others_and_change_no_result(translator, monkeypatch):
    sizes, advance = set(), batching._Pool._advance

    def recorded(pool):
        sizes.add((pool.cache_length, pool.slots.size))
        assert (
            pool.slots.size * (pool.source_length + 4 * pool.cache_length) <= translator.engine.hardware.stream_tokens
        )
        advance(pool)

    monkeypatch.setattr(batching._Pool, "_advance", recorded)
    together = translator.translate(TEXTS, min_length=70, max_length=80)
    assert sizes == {(64, 8), (128, 4)}
    assert texts_of(together) == [
        texts_of(translator.translate(text, min_length=70, max_length=80))[0] for text in TEXTS
    ]


@pytest.mark.parametrize("room", [4, 0])
def test_out_of_memory_halves_the_pool_and_goes_on(translator, monkeypatch, room):
    expected, advance = texts_of(translator.translate(TEXTS)), batching._Pool._advance

    def crowded(pool):
        if pool.slots.size > room:
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 1 bytes.")
        advance(pool)

    monkeypatch.setattr(batching._Pool, "_advance", crowded)
    if room:
        assert texts_of(translator.translate(TEXTS)) == expected
    else:
        with pytest.raises(ParaNetError, match="too little memory for one sentence"):
            translator.translate(TEXTS)


def test_a_model_with_no_pivots_still_has_a_row_and_hundreds_are_padded_less():
    assert [buckets.pivot_bucket(count) for count in (0, 1, 3, 5, 9, 200, 600)] == [1, 1, 3, 6, 12, 256, 640]
