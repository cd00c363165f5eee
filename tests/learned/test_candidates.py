import pytest

from paranet_jax.learned.candidates import CandidateDrawer, mended, restored
from tests import tiny

SOURCE = "He walked to the door, and did not pay the $4,500 today."


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("He went to the door, and did not pay the $4,500 now.",) * 2,
        (
            "He went to the door, and did not pay the $4 500 today.",
            "He went to the door, and did not pay the $4,500 today.",
        ),
        ("He went to the door, and did pay the $45 today.", "He went to the door, and did not pay the $4,500 today."),
        ("Nothing, never.", SOURCE),
    ],
)
def test_only_what_breaks_a_guarantee_is_taken_back(reader, text, expected):
    assert mended(reader, SOURCE, text) == expected
    assert reader.may_become(SOURCE, expected)


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("We met Kašpar in {town}.", "In town we saw Kaspar's townsmen.", "In {town} we saw Kašpar's townsmen."),
        ("where is kašpar from?", "Where does Kaspar come from?", "where does kašpar come from?"),
    ],
)
def test_spans_come_back_in_place_of_their_stand_ins(reader, source, text, expected):
    sentence = reader.sentence(source)
    stand_in = sentence.spans[-1].stand_in
    assert restored(sentence, text.replace("town ", f"{stand_in} ")) == expected


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("A total of 15,000 people came.", "Around 15 000 came.", "Around 15,000 came."),
        ("It made 72.5 tons in 2015–2016.", "In 2015-2016, 72,5 tons came.", "In 2015–2016, 72.5 tons came."),
        ("It ran from July 25 to August 3rd.", "July 25th to August 3 it ran.", "July 25 to August 3rd it ran."),
        ("It made 72.5 tons.", "It gave 7.25 tons, or 725.", "It gave 7.25 tons, or 725."),
        ("It is 1.500 or 1,500.", "It may be 1,500 or 1.500.", "It may be 1,500 or 1.500."),
    ],
)
def test_numbers_come_back_as_the_source_wrote_them(reader, source, text, expected):
    assert restored(reader.sentence(source), text) == expected


def test_a_letter_that_the_models_lack_does_not_keep_a_sentence_from_the_search(net):
    texts = [f"{text} {name}" for text in tiny.texts(4, 0) for name in ("č", "c")]
    pools = CandidateDrawer(net, 2).draw(texts)
    for accented, plain in zip(pools[::2], pools[1::2], strict=True):
        assert [text.replace("č", "c") for text in accented.drafts.k_best] == plain.drafts.k_best
        assert all(output.text.count("č") == 1 for output in accented.found)
