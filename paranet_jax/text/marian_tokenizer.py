"""Marian's tokenizer: a SentencePiece model for each side, and ids from a table of its own."""

import json
import re
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float
from sentencepiece import SentencePieceProcessor

from paranet_jax.text.tokenizer import TAG_MARK, Tokenizer

TARGET_TOKEN = re.compile(r">>([^<>\s]+)<<")
"""It tells a model with several target languages which one to write."""
_MARKED = re.compile(rf"{TAG_MARK}({TARGET_TOKEN.pattern}) ")


class MarianTokenizer(Tokenizer):
    """One side. A target token counts only at the start and after `TAG_MARK`, so a user's text is never one."""

    def __init__(self, model: bytes, ids: Mapping[str, int], source: "MarianTokenizer | None" = None) -> None:
        if not all(type(own) is int and 0 <= own < 2 * len(ids) for own in ids.values()):
            raise ValueError("its ids are not small whole numbers")
        self._pieces, self._ids, self._source = SentencePieceProcessor(model_proto=model), ids, source
        self.size = max(ids.values()) + 1
        self.start, self.end, self.unknown = (ids[piece] for piece in ("<pad>", "</s>", "<unk>"))
        self.space = ids.get("▁", self.unknown)
        self._vocabulary = [""] * self.size
        for piece, token in ids.items():
            self._vocabulary[token] = piece

    @property
    def source(self) -> "MarianTokenizer":
        return self._source or self

    def files(self) -> dict[str, bytes]:
        separate = self._ids != self.source._ids
        tables = {"vocab.json": self.source._ids, "tokenizer_config.json": {"separate_vocabs": separate}}
        tables |= {"target_vocab.json": self._ids} if separate else {}
        models = {"source.spm": self.source._pieces, "target.spm": self._pieces}
        return {name: own.serialized_model_proto() for name, own in models.items()} | {
            name: json.dumps(own).encode() for name, own in tables.items()
        }

    def _split(self, text: str) -> list[int]:
        marked = _MARKED.match(text)
        return self._look_up([marked[1], *self._spell(text[marked.end() :])] if marked else self._spell(text))

    def _spell(self, text: str) -> list[str]:
        return self._pieces.encode(text, out_type=str)

    def _look_up(self, pieces: Sequence[str]) -> list[int]:
        special = (self.start, self.end)  # Unknown characters can spell one.
        return [self.unknown if (own := self._ids.get(piece, self.end)) in special else own for piece in pieces]

    def encode_many(self, texts: list[str]) -> list[list[int]]:
        return [[*self._look_up(pieces), self.end] for pieces in self._pieces.encode(texts, out_type=str)]

    def places(self, text: str) -> list[tuple[int, int]]:
        skipped = marked.end() if (marked := _MARKED.match(text)) else 0
        places = [(start + skipped, end + skipped) for start, end in super().places(text[skipped:])]
        return [(0, skipped), *places] if skipped else places

    def _scores(self) -> Float[np.ndarray, "piece"]:
        own = np.array(self._pieces.piece_to_id(self._vocabulary))
        return np.where(own == self._pieces.unk_id(), -np.inf, super()._scores()[own])

    def decode(self, ids: Sequence[int]) -> str:
        special = (self.start, self.end, self.unknown)
        return "".join(self._vocabulary[own] for own in ids if own not in special).replace("▁", " ").strip()

    def unknown_text(self, text: str) -> list[str]:
        pieces = self._spell(text)
        lost = (piece for piece, own in zip(pieces, self._look_up(pieces), strict=True) if own == self.unknown)
        return list(dict.fromkeys(piece.lstrip("▁") for piece in lost))

    def vocabulary(self) -> list[str]:
        return self._vocabulary
