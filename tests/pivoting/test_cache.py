import sqlite3
from contextlib import closing

import numpy as np
import pytest

from paranet_jax import ParaNet, ParaNetError
from paranet_jax.pivoting.cache import ResultCache
from tests import tiny

A, B = tiny.texts(4, 3), tiny.texts(4, 4)


def test_a_cache_spares_the_models_for_any_combination_of_languages(net, settings, tmp_path, monkeypatch):
    cache, other = tmp_path / "cache.db", tiny.write_checkpoint(tmp_path / "other", 2, **tiny.KINDS["gated-gelu"])

    def scores(scorer):
        return np.array([scorer.score(A, B), scorer.score(A, B, measure="pscore", union=True)])

    whole, german = scores(net), scores(ParaNet.load(settings, languages="de"))
    assert (scores(ParaNet.load(settings, cache=cache)) == whole).all()
    monkeypatch.setattr("paranet_jax.runtime.batching.search", None)
    np.testing.assert_allclose(scores(ParaNet.load(settings, cache=cache, languages="de")), german, atol=1e-5)
    monkeypatch.setattr("paranet_jax.runtime.scoring.compiled", None)
    assert (scores(ParaNet.load(settings, cache=cache)) == whole).all()
    for change in ({"pivots": 3}, {"inbound": {"model": str(other)}}, {"outbound": settings["inbound"]}):
        with pytest.raises(TypeError, match="NoneType"):
            scores(ParaNet.load(settings | change, cache=cache))


@pytest.mark.parametrize(
    ("ours", "statement", "message"),
    [(False, "CREATE TABLE mine (x)", "another program's"), (True, "PRAGMA user_version = 2", "later paranet-jax")],
)
def test_other_databases_are_left_alone(tmp_path, ours, statement, message):
    path = tmp_path / "cache.db"
    ResultCache(str(path) if ours else "")
    with closing(sqlite3.connect(path)) as database:
        database.execute(statement)
    before = path.read_bytes()
    with pytest.raises(ParaNetError, match=message):
        ResultCache(str(path))
    assert path.read_bytes() == before


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "notes.txt").write_text("my notes\n" * 50)
    with pytest.raises(ParaNetError, match=r"notes\.txt cannot be used"):
        ResultCache(str(tmp_path / "notes.txt"))
