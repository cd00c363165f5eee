import random
from types import SimpleNamespace

import pytest

from paranet_jax.text.edits import applied, edits_between
from paranet_jax.text.passages import PassageReader


@pytest.mark.parametrize(
    ("source", "rewrite", "results"),
    [
        (
            "The bus  was late, so we walked.",
            "The coach was late so we ran",
            ["The coach  was late, so we walked.", "The bus  was late, so we ran."],
        ),
        ("The bus was late.", "So the bus was late.", ["So the bus was late."]),
        ("We walked home in the rain and the wind after the last bus had left.", "We walked back.", []),
        ("Please close the door.", "Close the door.", ["Close the door."]),
        ("Today the doors close early.", "The doors close early today.", ["The doors close early today."]),
        ("“We walked,” he said.", "We went on foot, he said.", ["“We went on foot,” he said."]),
        ("DO NOT LEAVE BICYCLES", "Do not leave bikes", ["DO NOT LEAVE BIKES"]),
        ("where is the door?", "Where's the door?", ["where's the door?"]),
        (
            "The cake was great 🎂 and all had some.",
            "The pie was great and all had some.",
            ["The pie was great 🎂 and all had some."],
        ),
        ("Press <b>Save</b> and close it.", "Click ResultCache and shut it.", ["Press <b>Save</b> and shut it."]),
        ("He met Dvořák at noon.", "He saw Dvorak at noon.", ["He saw Dvořák at noon."]),
        ("He speaks Welsh at home.", "He speaks Galician at home.", []),
        ("He speaks well at home.", "He speaks Galician at home.", []),
        ("He called them 'dogs' and left.", "He called them pets then left.", []),
        ("The bus was late.", "Leeds bus was late.", []),
        ("The air-con is off.", "the air con is off", []),
    ],
)
def test_each_edit_alone(reader, source, rewrite, results):
    assert [applied(source, [edit]) for edit in edits_between(reader.sentence(source), rewrite)] == results


def test_no_rewrite_breaks_a_span_or_a_quote(reader):
    dice, edited = random.Random(0), 0
    words = ["the", "bus", "was", "late", "we", "walked", "door,", "open", '"early"', "(today)"]
    spans = ["{a}", "<i>", "`x y`", "🎂", "4.50", "[a b](c)", "Zoë", "https://example.com/a"]
    for _ in range(1500):
        pieces = dice.sample(words, 6) + dice.sample(spans, 3)
        source = "The " + " ".join(dice.sample(pieces, len(pieces)))
        sentence = reader.sentence(source)
        rewrite = [dice.choice([word] * 4 + ["", f"{word} new", "other"]) for word in sentence.shown.split()]
        edits = edits_between(sentence, " ".join(filter(None, rewrite)))
        result = applied(source, edits)
        edited += bool(edits)
        assert reader.protected(result) == reader.protected(source), (source, result)
        assert [result.count(sign) for sign in '"()'] == [source.count(sign) for sign in '"()']
        assert "  " not in result
    assert edited > 500


@pytest.mark.parametrize("language", ["de", "deu"])
def test_german_nouns_may_change_but_names_may_not(language, tokenizer):
    source = "Er hat mit Weber das neue Auto gekauft."
    sentence = PassageReader(tokenizer, language, 256, (), ()).sentence(source)
    edits = edits_between(sentence, "Er hat mit Meier das neue Fahrzeug gekauft.")
    assert [applied(source, [edit]) for edit in edits] == ["Er hat mit Weber das neue Fahrzeug gekauft."]


def test_words_of_a_script_without_case_are_not_names():
    any_word = SimpleNamespace(count=lambda word: 1)
    sentence = PassageReader(any_word, "hi", 256, (), ()).sentence(source := "यह घर बहुत बड़ा है")
    edits = edits_between(sentence, "यह घर बहुत विशाल है")
    assert [applied(source, [edit]) for edit in edits] == ["यह घर बहुत विशाल है"]
