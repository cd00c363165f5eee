import pytest

PROGRAM = """
import sys, jax, paranet_jax
from paranet_jax.search import loop
counts = {"traces": 0, "compilations": 0}
begin = loop.begin
def counted(*arguments):
    counts["traces"] += 1
    return begin(*arguments)
loop.begin = counted
def listen(name, **_):
    counts["compilations"] |= name.endswith("cache_misses")
jax.monitoring.register_event_listener(listen)
translator = paranet_jax.Translator.load(sys.argv[1], "fr", "en", dtype="float32", prompt="")
print(translator.translate("the cat")[0][0].text, *counts.values(), sep="|")
"""


@pytest.mark.skipif("sys.platform != 'linux'", reason="moves the cache folder with XDG_CACHE_HOME")
def test_a_later_run_neither_traces_nor_compiles_and_survives_a_damaged_cache(python, folder, tmp_path):
    def run():
        output, errors = python("-c", PROGRAM, folder, XDG_CACHE_HOME=str(tmp_path)).communicate(timeout=300)
        assert output, errors
        return output.strip().split("|")

    text, *work = run()
    assert work == ["1", "1"]
    assert run() == [text, "0", "0"]
    for path in (tmp_path / "paranet-jax" / "traced").iterdir():
        path.write_bytes(path.read_bytes()[:-100])
    assert run()[:2] == [text, "1"]
