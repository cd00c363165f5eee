import pytest

from paranet_jax.learned.candidates import mended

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
