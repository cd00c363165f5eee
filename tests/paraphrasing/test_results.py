import pytest

from paranet_jax.paraphrasing import raw
from paranet_jax.paraphrasing.results import Choice, assemble
from paranet_jax.text.passages import PassageReader
from paranet_jax.tokenization.sources import Source
from paranet_jax.translation.engine import Translation


@pytest.fixture
def assembled(tokenizer):
    def run(text, *options, n=3, avoid=()):
        reader = PassageReader(tokenizer, "en", 256, (), avoid)
        passage = reader.read(text)
        sentences = [part.sentence for part in passage.parts]
        choices = {
            sentence: [Choice(*pair) for pair in pairs] for sentence, pairs in zip(sentences, options, strict=True)
        }
        return assemble(reader, passage, dict.fromkeys(sentences, ()), choices, n)

    return run


def test_sentences_go_back_into_their_layout_with_the_lowest_score(assembled):
    results = assembled("- Go. Stop.\r\n\n  Run.", [("Leave.", 0.9), ("Walk.", 0.5)], [], [("Hurry.", 0.7)])
    assert [(paraphrase.text, paraphrase.score) for paraphrase in results] == [
        ("- Leave. Stop.\r\n\n  Hurry.", 0.7),
        ("- Walk. Stop.\r\n\n  Hurry.", 0.5),
    ]
    assert results.warnings == ["sentence 2 is left as it is", "found 2 of 3 paraphrases"]


def test_an_over_long_sentence_is_kept_and_named(assembled):
    long = "Very " + "very " * 600 + "late."
    results = assembled(f"Go. {long}", [("Leave.", 0.9)], [], n=1)
    assert results[0].text == f"Leave. {long}"
    assert "sentence 2 is over the limit of 256 tokens" in results.warnings[0]


def test_the_guarantees_are_checked_on_the_whole_text(assembled):
    results = assembled("Seats 4 and 14.", [("Seats 14 and 4.", 1), ("Places 4, 4, 14.", 1), ("Places 4, 14.", 1)])
    assert [paraphrase.text for paraphrase in results] == ["Places 4, 14."]
    assert assembled("Go. Stop.", [("Leave.", 1)], [], avoid=["stop"]) == []


def test_raw_is_untouched_but_a_cut_output_is_flagged(monkeypatch, net):
    outputs = ["the door is open", "...", "The door is, is, is"]
    source, found = (
        "The door is open.",
        [raw._Scored(Translation(output, -1.0, output == outputs[2]), 1) for output in outputs],
    )
    monkeypatch.setattr(raw, "_search", lambda *_: {source: found})
    monkeypatch.setattr(net.routes, "find_pivots", lambda _: {source: ["a pivot"]})
    monkeypatch.setattr(raw, "read_source", lambda *_: Source(source, (1,), ()))
    (results,) = net.paraphrase(source, 3, raw=True)
    assert [paraphrase.text for paraphrase in results] == outputs
    assert results.warnings == ["paraphrase 3 was cut at the length cap"]
