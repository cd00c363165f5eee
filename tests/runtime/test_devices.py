import itertools

import pytest

from paranet_jax.runtime.devices import side_by_side, stop_if_abandoned


def test_every_item_arrives_once():
    assert sorted(side_by_side([range(0, 500), range(500, 900), []])) == list(range(900))


def test_a_failure_is_raised_and_stops_the_other_job():
    with pytest.raises(ZeroDivisionError):
        list(side_by_side([itertools.count(), (1 / n for n in (1, 0))]))


def test_a_job_that_gives_nothing_yet_stops_too():
    def silent():
        while True:
            stop_if_abandoned()
        yield

    with pytest.raises(ZeroDivisionError):
        list(side_by_side([silent(), (1 / n for n in (1, 0))]))
