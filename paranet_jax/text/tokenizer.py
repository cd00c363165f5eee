"""SentencePiece, as T5 and the models that are trained here use it."""

import base64
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from jaxtyping import Float
from sentencepiece import SentencePieceProcessor

from paranet_jax.caches import digest

TAG_MARK = "\ufdd0"
"""A Unicode noncharacter, which starts each tag, so that no ordinary text is read as one."""


class Speller(Protocol):
    """What reading a text needs to know of the models."""

    def encode(self, text: str, /) -> Sequence[Any]: ...

    def count(self, word: str) -> int: ...


class Tokenizer:
    """For what a model writes. Text that looks like a special token, such as `</s>`, stays text."""

    def __init__(self, model: bytes) -> None:
        self._pieces = SentencePieceProcessor(model_proto=model)
        self.size: int = self._pieces.get_piece_size()
        self.start: int = self._pieces.pad_id()
        self.end: int = self._pieces.eos_id()
        self.unknown: int = self._pieces.unk_id()
        self.space: int = self._pieces.piece_to_id("▁")
        if min(self.start, self.end) < 0:
            raise ValueError("it has no <pad> or no </s>")

    @classmethod
    def from_json(cls, description: dict[str, Any]) -> "Tokenizer":
        """From a `tokenizer.json`, which is all that transformers 5 saves."""
        from sentencepiece import sentencepiece_model_pb2

        model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
        piece = model.SentencePiece
        special = {"<pad>": piece.CONTROL, "</s>": piece.CONTROL, "<unk>": piece.UNKNOWN}
        for text, score in description["model"]["vocab"]:
            if not text.startswith("<extra_id_"):
                model.pieces.add(piece=text, score=score, type=special.get(text, piece.NORMAL))
        normalizer = description["normalizer"] or {}
        for stage in normalizer.get("normalizers", [normalizer]):
            if stage.get("type") == "Precompiled":
                model.normalizer_spec.precompiled_charsmap = base64.b64decode(stage["precompiled_charsmap"])
        return cls(model.SerializeToString())

    @property
    def source(self) -> "Tokenizer":
        """For what the model reads."""
        return self

    def files(self) -> dict[str, bytes]:
        """What a model's folder needs for both sides, by name."""
        return {"spiece.model": self._pieces.serialized_model_proto()}

    @cached_property
    def identity(self) -> str:
        """The same for tokenizers with the same pieces and ids."""
        pieces = self._pieces.id_to_piece(list(range(self._pieces.get_piece_size())))
        return digest(repr((self.vocabulary(), pieces)).encode())

    @cached_property
    def tags(self) -> tuple[int, ...]:
        """The tokens that ask a trained model for a direction. They are never written."""
        return tuple(token for token, piece in enumerate(self.vocabulary()) if piece.startswith(f"▁{TAG_MARK}"))

    def encode_many(self, texts: list[str]) -> list[list[int]]:
        """`encode`, on all cores."""
        return self._pieces.encode(texts, add_eos=True)

    def encode(self, text: str) -> tuple[int, ...]:
        """Token ids, closed by the end token."""
        return (*self._split(text), self.end)

    def _split(self, text: str) -> list[int]:
        return self._pieces.encode(text)

    def places(self, text: str) -> list[tuple[int, int]]:
        """The characters that each token of `encode` stands for. The end token is left out."""
        return self._pieces.encode(text, return_type="offset_mapping")["offsets"]

    @cached_property
    def rarity(self) -> Float[np.ndarray, "piece"]:
        """About -log P(token) by Zipf's law, from its rank in the vocabulary. Unknown text is rare."""
        scores = self._scores()
        scores[self.unknown] = -np.inf
        return np.log(np.argsort(np.argsort(-scores, kind="stable")) + 3.0) + 2

    def _scores(self) -> Float[np.ndarray, "piece"]:
        return np.array(self._pieces.get_score(list(range(self._pieces.get_piece_size()))))

    def decode(self, ids: Sequence[int]) -> str:
        return self._pieces.decode([i for i in ids if i != self.unknown]).strip()

    def count(self, word: str) -> int:
        """How many tokens spell a word, a bare space aside. 0 if it does not come back from them unchanged."""
        ids = self._split(word)
        return len(ids) - ids.count(self.space) if self.decode(ids) == word else 0

    def lost(self, text: str) -> str:
        """The characters that are dropped or changed on their way to the model."""
        kept = self.decode(self._split(text))
        return "" if kept == text else "".join(filter((set(text) - set(kept) - {" "}).__contains__, text))

    def unknown_text(self, text: str) -> list[str]:
        """The stretches of `text` that have no token."""
        pieces = self._pieces.encode(text, out_type=str)
        return list(dict.fromkeys(p for p in pieces if self._pieces.piece_to_id(p) == self.unknown))

    def vocabulary(self) -> list[str]:
        return self._pieces.id_to_piece(list(range(self.size)))
