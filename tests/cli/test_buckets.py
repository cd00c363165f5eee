"""`gs://` inputs, models and outputs, on a stand-in."""

import gzip
from pathlib import Path

import pytest
from etils import epath

from paranet_jax import ParaNet, ParaNetError, Translator, remote
from paranet_jax.cli import outputs
from paranet_jax.cli.main import main
from paranet_jax.files import parts
from paranet_jax.files.output import open_output
from paranet_jax.files.table import Row
from tests import tiny

PAIRS = "a,b\n" + "".join(f"{a}.,{b}.\n" for a, b in zip(tiny.texts(12, 1), tiny.texts(12, 2), strict=True))


@pytest.fixture
def place(bucket, request):
    return epath.Path(bucket) / "".join(filter(str.isalnum, request.node.name))


def names(place):
    return sorted(str(path.relative_to(place)) for path in remote.files_in(place))


def test_a_model_loads_from_a_bucket_and_again_when_it_has_changed(place, folder, translator):
    for path in folder.iterdir():
        remote.upload(path, place / "model" / path.name)
    found = Translator.load(f"{place}/model/", "fr", "en", dtype="float32", prompt="", batch_tokens=8192)
    assert found.log_prob("the cat", "a dog") == translator.log_prob("the cat", "a dog")
    (place / "model" / "spiece.model").unlink()
    with pytest.raises(ParaNetError, match=f"{place}/model has no spiece.model"):
        Translator.load(f"{place}/model", "fr", "en", prompt="")
    with pytest.raises(ParaNetError, match=f"No such folder: '{place}/other'"):
        ParaNet.load(f"{place}/other")


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl.gz", "out.parquet"])
def test_an_output_goes_up_in_parts_and_resumes_from_them(place, config_file, tmp_path, monkeypatch, capsys, name):
    (place / "in.csv").write_text(PAIRS)
    (tmp_path / "in.csv").write_text(PAIRS)
    command = ["score", "--model", config_file, "-i", f"{place}/in.csv", "-o", f"{place}/{name}"]
    assert main([*command[:4], str(tmp_path / "in.csv"), "-o", str(tmp_path / name)]) == 0
    write = outputs.RecordWriter.write

    def killed_after(rows, *flags):
        def dying(writer, row, record):
            if writer.done == rows:
                raise KeyboardInterrupt
            write(writer, row, record)

        with monkeypatch.context() as patch:
            patch.setattr(parts, "_SECONDS_BETWEEN_PARTS", 0)
            patch.setattr(parts.Timer, "start", parts.Timer.run)
            patch.setattr(parts._InBucket, "close", lambda _: None)
            patch.setattr(outputs.RecordWriter, "write", dying)
            assert main([*command, *flags]) == 130

    killed_after(3)
    assert names(place) == ["in.csv", *(f"{name}.parts/1-{number}.zip" for number in range(4))]
    assert main(command) == 1 and "finish it with --resume" in capsys.readouterr().err
    killed_after(5, "--resume")
    assert names(place) == ["in.csv", *(f"{name}.parts/2-{number}.zip" for number in range(2))]
    assert main([*command, "--resume", "--measure", "pscore"]) == 1 and "it was made with" in capsys.readouterr().err
    assert main([*command, "--resume"]) == 0 and "after 5 inputs" in capsys.readouterr().err
    assert names(place) == [f".{name}.paranet", "in.csv", name]
    remote.download(place / name, fetched := tmp_path / "fetched" / name)
    read = gzip.decompress if name.endswith(".gz") else bytes
    assert read(fetched.read_bytes()) == read((tmp_path / name).read_bytes())

    assert main([*command, "--resume"]) == 0 and "already complete" in capsys.readouterr().err
    assert main([*command, "--threshold", "1", "--overwrite"]) == 0
    assert (place / name).stat().length < fetched.stat().st_size


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("score -i {0}/in.csv -o {0}/in.csv --overwrite", "is also the input"),
        ("score -i {0}/in.csv -o {0} --overwrite", "name a file in the bucket"),
        ("score -i {0}/in.csv -o gs://stand-in/ --overwrite", "name a file in the bucket"),
        ("score -i {0}/missing.csv", "No such file: gs://"),
        ("score -i {0}/in.csv -o gs://no-such-bucket/out.csv", "Cannot use gs://no-such-bucket/out.csv"),
        ("score -i {0}/in.csv --cache {0}/cache.db", "The cache cannot be in a bucket"),
        ("align cat dog --picture {0}/a.svg", "cannot be in a bucket"),
    ],
)
def test_what_a_bucket_cannot_do_is_refused(place, config_file, capsys, arguments, message):
    (place / "in.csv").write_text(PAIRS)
    assert main([*arguments.format(place).split(), "--model", config_file]) == 1
    assert message in capsys.readouterr().err
    assert names(place) == ["in.csv"] and (place / "in.csv").read_text() == PAIRS


def test_a_folder_that_a_command_writes_is_uploaded(place, capsys):
    (place / "text.fr").write_text("le chat\nle chien\nun chat\n")
    (place / "text.en").write_text("the cat\nthe dog\na cat\n")
    command = ["lexicon", "--source", f"{place}/text.fr", "--target", f"{place}/text.en", "-o", f"{place}/fr-en"]
    assert main(command) == 0 and "chat\tcat" in (place / "fr-en" / "lexicon.tsv").read_text()
    assert main(command) == 1 and "--overwrite" in capsys.readouterr().err


def test_rows_go_up_while_the_job_waits_for_more(place, monkeypatch):
    monkeypatch.setattr(parts, "_SECONDS_BETWEEN_PARTS", 0.5)
    rows = [Row(number, [str(number)]) for number in range(3)]
    with open_output(f"{place}/out.txt", "", iter(rows), settings={}, digest=None) as output:
        for row in rows:
            output.write(row, f"{row.line}\n")
        output._stage._timer.join()
        with open_output(f"{place}/out.txt", "", iter(rows), settings={}, digest=None, resume=True) as elsewhere:
            assert elsewhere.done > 0 and not elsewhere.finished


def test_a_critic_in_a_bucket_is_needed_only_until_it_is_loaded(place, settings, critic, net):
    for path in Path(critic).iterdir():
        remote.upload(path, place / path.name)
    found = ParaNet.load(settings, critic=str(place))
    assert found.score("a cat", "a dog", measure="equivalence") == net.score("a cat", "a dog", measure="equivalence")
    place.rmtree()
    assert found.score("a cat", "the dog", measure="equivalence")[0] > 0
