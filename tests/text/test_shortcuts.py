"""The quick ways of comparing and searching texts give what the libraries and the plain ways do."""

import random
import re
import unicodedata
from difflib import SequenceMatcher

import numpy as np
import pytest
from sacrebleu import BLEU

from paranet_jax.runtime.buckets import pad
from paranet_jax.text import spans
from paranet_jax.text.differences import differences
from paranet_jax.text.metrics import are_apart, overlap, words_apart
from paranet_jax.text.rewrites import QUANTITY
from paranet_jax.text.words import plain_words

PIECES = [
    *[
        "the",
        "a",
        "bus",
        "late",
        "Leeds",
        "every",
        "one",
        "two",
        "twenty",
        "sixteen",
        "million",
        "square",
        "miles",
        "km",
        "dollars",
        "Street",
        "Main",
        "5",
        "12",
        "3.5",
    ],
    *["www", "com", "org", "mailto", "a.m", "pm", "b", "code", "it’s", "Ünï", "ﬁ", "😀", "don't"],
    *".,:;!?-–_*`<>[]{}()%$@#&/\\~“”'\"€°\t\u00a0",
    *["://", "</", "--", "()", "%s", "&amp;", *" " * 40],
]


def texts(seed, count):
    draw = random.Random(seed)
    return ["".join(draw.choices(PIECES, k=draw.randint(0, 14))) for _ in range(count)]


def word_lists(seed):
    draw = random.Random(seed)
    for _ in range(1500):
        old = draw.choices("abcde", k=draw.randint(0, 12))
        start = draw.randint(0, len(old))
        yield old, [*old[:start], *draw.choices("abcf", k=draw.randint(0, 4)), *old[start + draw.randint(0, 3) :]]
        yield old, draw.choices("abcde", k=draw.randint(0, 12))


def test_differences_are_those_of_difflib():
    for old, new in word_lists(0):
        opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        assert differences(old, new) == [tuple(places) for kind, *places in opcodes if kind != "equal"]


def test_overlap_is_the_bleu_of_sacrebleu():
    bleu = BLEU(smooth_method="add-k", effective_order=True, tokenize="none")
    for a, b in (map(" ".join, pair) for pair in word_lists(1)):
        assert overlap(a, b) == pytest.approx(bleu.sentence_score(a, [b]).score / 100)


def test_texts_are_apart_only_if_that_many_words_differ():
    for old, new in word_lists(2):
        a, b = " ".join(old), " ".join(new)
        shortened = ({" ".join(words[:i] + words[i + 1 :]) for i in range(len(words) + 1)} for words in (old, new))
        assert are_apart(a, b, 0) == (old != new)
        assert are_apart(a, b, 1) <= (words_apart(a, b) > 1)
        assert are_apart(a, b, 1) or set.intersection(*shortened)


def test_plain_words_are_runs_of_letters_and_digits():
    for text in texts(3, 2000):
        assert plain_words(text) == re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())


def test_hints_hide_no_span(tokenizer):
    protector = spans.Protector((), tokenizer, [QUANTITY])
    for text in texts(4, 20_000):
        found = list(protector._markup(text))
        found += protector._unspelled(spans.blanked(text, found))
        found += [spans.Span(*m.span()) for p in (spans._NUMBER, spans._STREET, QUANTITY) for m in p.finditer(text)]
        assert protector.find(text) == sorted(found, key=lambda span: (span.start, -span.end)), text


def test_places_and_decoding_are_those_of_sentencepiece(tokenizer):
    given = [" ".join(text.split()) or "." for text in texts(5, 2000)]
    tokens = tokenizer.encode_many(given)
    places = tokenizer.padded_places(given, pad(tokens, max(map(len, tokens)))[0])
    for text, ids, row in zip(given, tokens, places, strict=True):
        assert row[: len(ids) - 1].tolist() == np.reshape(tokenizer.places(text), (-1, 2)).tolist(), text
        assert not row[len(ids) - 1 :].any()
        assert tokenizer.decode(ids) == tokenizer._pieces.decode([i for i in ids if i != tokenizer.unknown]).strip()
