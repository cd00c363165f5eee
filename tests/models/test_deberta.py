"""DeBERTa-v3, against recorded output of `transformers`."""

import shutil

import numpy as np
import pytest

from paranet_jax import ParaNetError
from paranet_jax.checkpoints.deberta import load_cross_encoder
from tests import tiny
from tests.adapters import change_json
from tests.deberta import PAIRS, PUBLISHED, TINY, logits, recorded


@pytest.mark.parametrize("spare", [0, 7])
def test_logits_match_transformers_whatever_the_padding(spare):
    model, theirs = load_cross_encoder(TINY, "float32").model, recorded("tiny")
    np.testing.assert_allclose(logits(model, theirs["ids"], spare), theirs["logits"], atol=1e-4, rtol=0)


@tiny.needs_int8
def test_int8_is_near_float32_and_the_same_alone_as_in_a_batch():
    model, theirs = load_cross_encoder(TINY, "int8").model, recorded("tiny")
    together = logits(model, theirs["ids"])
    np.testing.assert_allclose(together, theirs["logits"], atol=0.25, rtol=0)
    np.testing.assert_allclose(logits(model, theirs["ids"][:1]), together[:1], atol=1e-4, rtol=0)


def test_text_that_looks_like_a_special_token_stays_text():
    encoder = load_cross_encoder(TINY, "float32")
    assert list(encoder.encode(*PAIRS[0])) == recorded("tiny")["ids"][0]
    assert [token for token in encoder.encode("a [SEP] b[PAD]", "[CLS] </s> <pad>") if token < 3] == [1, 2, 2]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "t5"}, "has 't5' for model_type"),
        ({"pos_att_type": ["c2p"]}, "for pos_att_type"),
        ({"position_buckets": -1}, "has -1 for position_buckets"),
        ({"num_hidden_layers": 1}, "holds deberta.encoder.layer.1"),
    ],
)
def test_another_kind_of_model_is_refused(tmp_path, changes, message):
    change_json(shutil.copytree(TINY, tmp_path / "model") / "config.json", **changes)
    with pytest.raises(ParaNetError, match=message):
        load_cross_encoder(tmp_path / "model", "float32")


@pytest.mark.slow
@pytest.mark.pretrained
def test_the_published_model_matches_transformers():
    encoder, theirs = load_cross_encoder(PUBLISHED, "float32"), recorded(PUBLISHED)
    assert [list(encoder.encode(*pair)) for pair in PAIRS] == theirs["ids"]
    ours = logits(encoder.model, theirs["ids"])
    np.testing.assert_allclose(ours, theirs["logits"], atol=1e-3, rtol=0)
    assert encoder.labels == ("contradiction", "entailment", "neutral")
