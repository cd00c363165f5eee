"""SentencePiece as T5 and trained models use it, Marian's variant of it, and which tokens spell which words."""

import base64
import json
import re
from collections import deque
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int
from sentencepiece import SentencePieceProcessor

from paranet_jax.storage import digest
from paranet_jax.text.words import REMEMBERED_WORDS, WORD_OR_SIGN

TAG_MARK = "\ufdd0"
"""A Unicode noncharacter, which starts each tag, so that no ordinary text is read as one."""
TARGET_TOKEN = re.compile(r">>([^<>\s]+)<<")
"""It tells a model with several target languages which one to write."""
_MARKED = re.compile(rf"{TAG_MARK}({TARGET_TOKEN.pattern}) ")
Tokens = tuple[int, ...]


class Tokenizer:
    """For what a model writes. Text that looks like a special token, such as `</s>`, stays text."""

    is_amended = False
    """Whether its start or its padding is not what its own file says."""

    def __init__(self, model: bytes, start: int | None = None, pad: int | None = None) -> None:
        """`start` is the decoder's first token, if that is not the padding. `pad` serves if the file has none."""
        self._pieces = SentencePieceProcessor(model_proto=model)
        self._made_from: tuple[Any, ...] = model, start, pad
        self.size: int = self._pieces.get_piece_size()
        self.pad: int = pad if self._pieces.pad_id() < 0 and pad is not None else self._pieces.pad_id()
        self.start: int = self.pad if start is None else start
        self.end: int = self._pieces.eos_id()
        self.unknown: int = self._pieces.unk_id()
        self.space: int = self._pieces.piece_to_id("▁")
        self.is_amended = {self.start, self.pad} != {self._pieces.pad_id()}
        if min(self.pad, self.end) < 0:
            raise ValueError("it has no <pad> or no </s>")
        if self.start not in range(self.size):
            raise ValueError(f"it has no token {self.start} for the decoder to start with")

    def __reduce__(self) -> tuple[Any, ...]:
        """A process has one of each, and so keeps what it has found out about words."""
        return _unpickled, (type(self), self._made_from)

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
        return digest(repr((self.vocabulary(), pieces, self.start)).encode())

    @cached_property
    def tags(self) -> tuple[int, ...]:
        """The tokens that ask a trained model for a direction. They are never written."""
        return tuple(token for token, piece in enumerate(self.vocabulary()) if piece.startswith(f"▁{TAG_MARK}"))

    def encode_many(self, texts: list[str]) -> list[list[int]]:
        """`encode`, on all cores."""
        return self._pieces.encode(texts, add_eos=True)

    def encode(self, text: str) -> Tokens:
        """Token ids, closed by the end token."""
        return (*self._split(text), self.end)

    def _split(self, text: str) -> list[int]:
        return self._pieces.encode(text)

    def places(self, text: str) -> list[tuple[int, int]]:
        """The characters that each token of `encode` stands for. The end token is left out."""
        return self._pieces.encode(text, return_type="offset_mapping")["offsets"]

    def padded_places(
        self, texts: Sequence[str], tokens: Int[np.ndarray, "text token"]
    ) -> Int[np.ndarray, "text token 2"]:
        """`places` of texts that are encoded already, with negative padding. The end and the padding get (0, 0)."""
        real = (tokens >= 0) & (tokens != self.end)
        lengths = self._piece_lengths[tokens] * real
        ends = lengths.cumsum(axis=1, dtype=np.int32) - 1
        places = np.stack([ends - lengths, ends], axis=-1).clip(0) * real[..., None]
        # Most texts are their pieces in a row, after a first space.
        whole = (ends[:, -1] == [len(text) for text in texts]) & (tokens != self.unknown).all(axis=1)
        for row, text in enumerate(texts):
            if not (whole[row] and text.isascii()):
                found = np.reshape(self.places(text), (-1, 2))
                places[row, : len(found)] = found
        return places

    @cached_property
    def _piece_lengths(self) -> Int[np.ndarray, "piece"]:
        return np.array(list(map(len, self.vocabulary())), np.int32)

    @cached_property
    def plain_characters(self) -> frozenset[str]:
        """Those of ASCII that are never `lost`."""
        return frozenset(sign for sign in map(chr, range(32, 127)) if sign == " " or not self.lost(sign))

    @cached_property
    def rarity(self) -> Float[np.ndarray, "piece"]:
        """About -log P(token) by Zipf's law, from its rank in the vocabulary. Unknown text is rare."""
        scores = self._scores()
        scores[self.unknown] = -np.inf
        return np.log(np.argsort(np.argsort(-scores, kind="stable")) + 3.0) + 2

    def _scores(self) -> Float[np.ndarray, "piece"]:
        return np.array(self._pieces.get_score(list(range(self._pieces.get_piece_size()))))

    def decode(self, ids: Sequence[int]) -> str:
        if spellings := self._spellings:
            return "".join(map(spellings.__getitem__, ids)).strip()
        return self._pieces.decode([i for i in ids if i != self.unknown]).strip()

    @cached_property
    def _spellings(self) -> list[str]:
        """What each token adds to a text. Empty if that can depend on the others, as a byte's does."""
        pieces, ids = self._pieces, list(range(self.size))
        if any(pieces.is_byte(ids)):
            return []
        silent = map(max, pieces.is_control(ids), pieces.is_unknown(ids))
        return [
            "" if quiet else piece.replace("▁", " ") for piece, quiet in zip(self.vocabulary(), silent, strict=True)
        ]

    @lru_cache(REMEMBERED_WORDS)  # noqa: B019
    def encode_word(self, word: str) -> Tokens:
        """With no end token."""
        return tuple(self._split(word))

    @lru_cache(REMEMBERED_WORDS)  # noqa: B019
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

    def unknown_characters(self, text: str) -> str:
        """With their repeats."""
        return "".join(filter(set("".join(self.unknown_text(text))).__contains__, text))

    def vocabulary(self) -> list[str]:
        return self._pieces.id_to_piece(list(range(self.size)))


class MarianTokenizer(Tokenizer):
    """One side. A target token counts only at the start and after `TAG_MARK`, so a user's text is never one."""

    def __init__(self, model: bytes, ids: Mapping[str, int], source: "MarianTokenizer | None" = None) -> None:
        if not all(type(token) is int and 0 <= token < 2 * len(ids) for token in ids.values()):
            raise ValueError("its ids are not small whole numbers")
        self._pieces, self._ids, self._source = SentencePieceProcessor(model_proto=model), ids, source
        self._made_from = model, ids, source
        self.size = max(ids.values()) + 1
        self.start, self.end, self.unknown = (ids[piece] for piece in ("<pad>", "</s>", "<unk>"))
        self.pad, self.space = self.start, ids.get("▁", self.unknown)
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
        files = {name: model.serialized_model_proto() for name, model in models.items()}
        return files | {name: json.dumps(table).encode() for name, table in tables.items()}

    def _split(self, text: str) -> list[int]:
        marked = _MARKED.match(text)
        return self._look_up([marked[1], *self._spell(text[marked.end() :])] if marked else self._spell(text))

    def _spell(self, text: str) -> list[str]:
        return self._pieces.encode(text, out_type=str)

    def _look_up(self, pieces: Sequence[str]) -> list[int]:
        special = (self.start, self.end)  # Unknown characters can spell one.
        return [self.unknown if (token := self._ids.get(piece, self.end)) in special else token for piece in pieces]

    def encode_many(self, texts: list[str]) -> list[list[int]]:
        return [[*self._look_up(pieces), self.end] for pieces in self._pieces.encode(texts, out_type=str)]

    def places(self, text: str) -> list[tuple[int, int]]:
        skipped = marked.end() if (marked := _MARKED.match(text)) else 0
        places = [(start + skipped, end + skipped) for start, end in super().places(text[skipped:])]
        return [(0, skipped), *places] if skipped else places

    def _scores(self) -> Float[np.ndarray, "piece"]:
        ids = np.array(self._pieces.piece_to_id(self._vocabulary))
        return np.where(ids == self._pieces.unk_id(), -np.inf, super()._scores()[ids])

    def decode(self, ids: Sequence[int]) -> str:
        special = (self.start, self.end, self.unknown)
        return "".join(self._vocabulary[token] for token in ids if token not in special).replace("▁", " ").strip()

    def unknown_text(self, text: str) -> list[str]:
        pieces = self._spell(text)
        lost = (piece for piece, token in zip(pieces, self._look_up(pieces), strict=True) if token == self.unknown)
        return list(dict.fromkeys(piece.lstrip("▁") for piece in lost))

    def vocabulary(self) -> list[str]:
        return self._vocabulary


_UNPICKLED: deque[Tokenizer] = deque(maxlen=4)


def _unpickled(kind: type[Tokenizer], made_from: tuple[Any, ...]) -> Tokenizer:
    if (found := next((known for known in _UNPICKLED if known._made_from == made_from), None)) is None:
        _UNPICKLED.append(found := kind(*made_from))
    return found


def sentencepiece_model(description: dict[str, Any]) -> bytes:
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
    return model.SerializeToString()


def spelling(tokenizer: Tokenizer, text: str, prompt: str = "") -> Bool[np.ndarray, "word token"]:
    """Which tokens of the prompt and text overlap each word of the text. The end token is left out."""
    tokens = np.array(tokenizer.places(prompt + text), int).reshape(-1, 2) - len(prompt)
    spans = np.array([word.span() for word in WORD_OR_SIGN.finditer(text)], int).reshape(-1, 2)
    return (spans[:, :1] < tokens[:, 1]) & (tokens[:, 0] < spans[:, 1:])


def word_numbers(tokenizer: Tokenizer, text: str) -> Int[np.ndarray, "token"]:
    """Which of the text's space-separated words each token is in. The end token is a word of its own, the last."""
    ends = [word.end() for word in re.finditer(r"\S+", text)]
    numbers = np.searchsorted(ends, [start for start, _ in tokenizer.places(text)], side="right")
    return np.append(numbers, len(ends))
