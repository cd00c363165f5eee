import gzip
import io
import random
import signal
from pathlib import Path

import pytest

from paranet_jax import ParaNetError
from paranet_jax.cli.models import model_settings
from paranet_jax.config import Config
from tests.cli import fake

TABLE = "text,label\n" + "".join(f'"Café {number},\nagain",{number}\n' for number in range(20))
JOB = ["-i", "in.csv", "--column", "text"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(TABLE)


def interrupt():
    raise KeyboardInterrupt


def stop_after(count, *arguments, **options):
    assert fake.main(arguments, lambda: fake.stopping(count, interrupt), **options) == 130


def content(name):
    data = Path(name).read_bytes()
    return gzip.decompress(data) if str(name).endswith(".gz") else data


def everything():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("name", ["out.txt", "out.csv.gz"])
def test_a_run_killed_twice_ends_as_an_unbroken_one(python, tmp_path, name):
    Path("in.txt").write_text("".join(f"Line {number}.\n" for number in range(1000)))
    arguments = ["-i", tmp_path / "in.txt", "-o", tmp_path / name, "--resume"]
    for count in ("137", "400"):
        assert python("-m", "tests.cli.fake", *arguments, KILL_AFTER=count).wait(60) == -signal.SIGKILL
    asked = []
    assert fake.main(arguments, lambda: lambda texts: fake.work(asked.append(text) or text for text in texts)) == 0
    assert fake.main(["-i", "in.txt", "-o", f"whole.{name}"]) == 0
    assert content(name) == content(f"whole.{name}")
    assert (asked[0], len(asked)) == ("Line 537.", 463)


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.txt", "out.tsv.gz"])
def test_output_and_journal_cut_at_random_bytes_are_finished(name):
    chance, arguments = random.Random(3), [*JOB, "-o", name, "--resume"]
    output, journal = Path(name), Path(f".{name}.paranet")
    fake.main(arguments)
    expected = content(name)
    for attempt in range(60):
        data, entries = output.read_bytes(), journal.read_bytes()
        output.write_bytes(data[: chance.randrange(len(data) if attempt > 12 else attempt + 1)])
        if attempt % 2 and attempt > 12:
            journal.write_bytes(entries[: -chance.randint(1, 200)])
        assert fake.main(arguments) == 0
        assert content(name) == expected


def test_a_finished_run_is_left_alone_without_loading_models():
    fake.main([*JOB, "-o", "out.csv"])
    before = everything()
    assert fake.main([*JOB, "-o", "out.csv", "--resume"], pytest.fail) == 0
    assert everything() == before


def replace(name, old, new):
    return lambda: Path(name).write_bytes(Path(name).read_bytes().replace(old, new))


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (None, [], "finish it with --resume, replace it with --overwrite"),
        (None, ["--resume", "--overwrite"], "choose one"),
        (None, ["--resume", "-n", "2"], "n = 3, not 2"),
        (None, ["--resume", "--column", "label"], "column = 1, not 2"),
        (None, ["--resume", "--format", "csv"], "format = 'text', not 'csv'"),
        (replace("in.csv", b",19", b",91"), ["--resume"], "the input differs"),
        (replace("out.txt", b"So", b"Oh"), ["--resume"], "something else has changed it"),
        (replace("out.txt", b"So Caf\xc3\xa9 4", b"4"), ["--resume"], "something else has changed it"),
        (lambda: Path("out.txt").write_text("mine"), ["--resume"], "something else has changed it"),
        (Path(".out.txt.paranet").unlink, ["--resume"], "may not be paranet's"),
        (replace(".out.txt.paranet", b'"version": 1', b'"version": 2'), ["--resume"], "another version"),
    ],
)
def test_a_refusal_changes_nothing(capsys, change, arguments, message):
    stop_after(5, *JOB, "-o", "out.txt")
    if change:
        change()
    before = everything()
    assert fake.main([*JOB, "-o", "out.txt", *arguments]) == 1
    assert message in capsys.readouterr().err
    assert everything() == before


def test_models_must_match_but_memory_need_not(capsys):
    arguments = [*JOB, "-o", "out.csv", "--resume"]
    stop_after(5, *arguments, settings=model_settings(Config(), {"beam": None}))
    assert fake.main(arguments, settings=model_settings(Config(), {"beam": 8})) == 1
    assert "beam = 4, not 8" in capsys.readouterr().err
    assert fake.main(arguments, settings=model_settings(Config(), {"beam": 4, "batch_tokens": 99})) == 0


def test_a_pipe_is_resumed_only_if_it_repeats_the_rows_done(monkeypatch, capsys):
    def piped(text):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return "-o", "out.txt", "--resume"

    stop_after(2, *piped("a\nb\nc\n"))
    assert [fake.main(piped(text)) for text in ("a\nx\nc\n", "a\n", "a\nb\nc\n", "a\nb\nc\nd\n")] == [1, 1, 0, 1]
    assert "the input differs at line 2" in capsys.readouterr().err
    assert content("out.txt") == b"A\tSo a\nB\tSo b\nC\tSo c\n"


def test_a_second_run_cannot_write_the_same_output(capsys):
    def load():
        assert fake.main([*JOB, "-o", "out.csv", "--overwrite"]) == 1
        return fake.work

    assert fake.main([*JOB, "-o", "out.csv"], load) == 0
    assert "Another run is writing out.csv" in capsys.readouterr().err
    assert content("out.csv").count(b"So ") == 20


def test_a_run_that_fails_to_start_harms_and_leaves_nothing():
    def load():
        raise ParaNetError("No model")

    Path("old.csv").write_text("precious" * 1000)
    before = everything()
    assert [fake.main([*JOB, "-o", name, "--overwrite"], load) for name in ("old.csv", "new.csv")] == [1, 1]
    assert everything() == before
    assert fake.main([*JOB, "-o", "old.csv", "--overwrite"]) == 0
    assert b"precious" not in content("old.csv")
