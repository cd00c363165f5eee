import pytest

from paranet_jax.paraphrasing.waiting import Waiting
from paranet_jax.text.rewrites import RewriteReader

SOURCE = "The bus to Leeds was late, so we walked 3 miles."


@pytest.fixture
def waiting(tokenizer):
    reader = RewriteReader(tokenizer, "en", 256, avoid=["coach"])
    return Waiting(reader, reader.sentence(SOURCE))


def test_a_near_twin_waits_for_a_later_turn_and_what_breaks_a_guarantee_gets_none(waiting):
    delayed, overdue = (SOURCE.replace("late", word) for word in ("delayed", "overdue"))
    moved = "As the bus to Leeds was late, we walked 3 miles."
    broken = [SOURCE.replace(*change) for change in (("The", "A"), ("Leeds", "town"), ("3", "4"), ("bus", "coach"))]
    waiting.add([*broken, delayed, overdue, delayed, moved])
    assert list(waiting.take(3)) == [delayed, moved]
    assert not waiting.take(3, unlike=[delayed])
    assert [list(waiting.take(3)), list(waiting.take(3))] == [[overdue], []]


def test_single_edits_come_in_the_order_of_their_votes(waiting):
    lost = "The bus to York was delayed, so we {} 3 miles."
    waiting.add_single_edits([lost.format("hiked"), lost.format("marched"), lost.format("hiked")])
    assert list(waiting.take(2)) == [SOURCE.replace("late", "delayed"), SOURCE.replace("walked", "hiked")]
