import string

import pytest
from sentencepiece import sentencepiece_model_pb2

from paranet_jax.text.passage import Reader
from paranet_jax.text.tokenizer import Tokenizer

COMMON = (
    "the a he we it do not bus was late walked pay please press run first second point seats book hello your green "
    "leave bicycles hallway cake how where train times door open doors close early today Boston"
)


@pytest.fixture(scope="session")
def tokenizer():
    """Like T5's: common words are one piece, others are spelled out, and some characters are missing."""
    model = sentencepiece_model_pb2.ModelProto()
    kind = model.SentencePiece
    for piece, own in (("<pad>", kind.CONTROL), ("</s>", kind.CONTROL), ("<unk>", kind.UNKNOWN)):
        model.pieces.add(piece=piece, type=own)
    words = {f"▁{spelling}" for word in COMMON.split() for spelling in (word, word.capitalize())}
    for piece in [*sorted(words), *("▁" + string.ascii_letters + string.digits + ".,;:?!'\"()[]$£%/@*#&=_>+-")]:
        model.pieces.add(piece=piece, score=-1)
    return Tokenizer(model.SerializeToString())


@pytest.fixture(scope="session")
def reader(tokenizer):
    return Reader(tokenizer, "en", 256, (), ())
