import gzip
import json
import random

import pytest

from paranet_jax.cli.main import main
from tests.training.multiversion.invented import IDS, columns, prepare, table, version, write

NAMES = ("en-a", "en-b", "fr-a")


def clean(ids=IDS):
    return {name: version(name, ids) for name in NAMES}


def numbered(chapters):
    return {f"{name}.{number}": text for name, texts in chapters.items() for number, text in enumerate(texts, 1)}


@pytest.mark.parametrize("seed", range(4))
def test_shifted_verses_return_to_their_ids_and_all_are_accounted_for(seed, tmp_path):
    chance, truth, chapters = random.Random(seed), version("fi-a"), {}
    for id, text in truth.items():
        chapters.setdefault(id.rpartition(".")[0], []).append(text)
    titled, short, merged = chance.sample([name for name in chapters if name.startswith("2ND")], 3)
    chapters[titled].insert(0, version("fi-a", ["a title"])["a title"])
    del chapters[short][chance.randrange(15)]
    at = chance.randrange(15)
    chapters[merged][at : at + 2] = [" ".join(chapters[merged][at : at + 2])]
    early = chance.randint(1, 9)
    chapters[f"ONE.{early + 1}"][:0] = [chapters[f"ONE.{early}"].pop() for _ in range(4)][::-1]

    shifted = numbered(chapters)
    found = columns(prepare(write(tmp_path, {"fi-a": shifted} | clean()), tmp_path / "out"))
    assert found["fi-a"].items() <= truth.items() and len(found["fi-a"]) >= len(truth) - 5
    assert {name: found[name] for name in NAMES} == clean()

    for change in table(tmp_path / "out" / "changes.tsv"):
        assert shifted.pop(change["id"]) == change["text"] == found["fi-a"].pop(change["new_id"], change["text"])
    assert shifted == found["fi-a"]
    account = json.loads((tmp_path / "out" / "report.json").read_text())["versions"]["fi-a"]
    assert account["written"] + account["dropped"] == account["read"] and account["moved"] > 40


def test_a_version_that_is_shifted_throughout_is_mended(tmp_path):
    truth = version("fi-a", IDS[:200])
    shifted = dict(zip(IDS, list(truth.values())[1:], strict=False))
    found = columns(prepare(write(tmp_path, clean(IDS[:200]) | {"fi-a": shifted}), tmp_path / "out"))["fi-a"]
    assert found.items() <= truth.items() and len(found) > 190


def test_a_partial_version_shrinks_no_other_and_moves_no_id_between_parts(tmp_path):
    files = write(tmp_path, clean() | {"de-part": version("de-part", IDS[200:])})
    before, after = prepare(files[:3], tmp_path / "a"), prepare(files, tmp_path / "b", "--reference", "de-part")
    assert [len(part_rows) for part_rows in after.values()] == [300, 60, 40]
    assert all({row["id"] for row in before[part]} == {row["id"] for row in after[part]} for part in before)
    assert columns(after) == clean() | {"de-part": version("de-part", IDS[200:])}
    assert columns(prepare(files, tmp_path / "c", "--within", "de-part"))["en-a"] == version("en-a", IDS[200:])
    assert prepare(files[:3], tmp_path / "d", "--seed", 1)["test"] != before["test"]


def test_a_few_verses_keep_their_ids_and_their_text(tmp_path):
    versions = {
        "en-a": {"1": '"Stay," he said.', "2": "=SUM(A1) is text.", "3": "Rain fell.", "4": "Owls hunt."},
        "fr-a": {"1": "Reste, dit-il.", "2": "- C'est du texte.", "3": "Il a plu.", "4": "Le hibou chasse."},
    }
    files = write(tmp_path, versions)
    assert columns(prepare(files, tmp_path / "a", "--verbatim")) == versions
    assert columns(prepare(files, tmp_path / "b"))["en-a"]["2"] == "'=SUM(A1) is text."


def test_every_layout_gives_the_same_corpus(tmp_path):
    versions = clean(IDS[:60])
    del versions["fr-a"][IDS[7]], versions["fr-a"][IDS[8]]
    expected = prepare(write(tmp_path, versions), tmp_path / "clean")

    rows = "".join(f"{id}\t{text}\r\n\r\n" for id, text in reversed(versions["en-a"].items()))
    (tmp_path / "en-a.tsv.gz").write_bytes(gzip.compress(f"\ufeff# A comment\r\nid\ttext\r\n{rows}".encode()))
    (tmp_path / "en-b.csv").write_text("".join(f"{id};{text}\n" for id, text in versions["en-b"].items()))
    lines = versions["fr-a"] | {IDS[7]: "Two verses in one.", IDS[8]: "<range>"}
    (tmp_path / "fr-a.txt").write_text("".join(f"{lines.get(id, '')}\n" for id in IDS[:70]))
    (tmp_path / "vref.txt").write_text("".join("{} {}:{}\n".format(*id.split(".")) for id in IDS[:70]))
    files = [tmp_path / name for name in ("en-a.tsv.gz", "en-b.csv", "fr-a.txt", "vref.txt")]
    assert prepare(files, tmp_path / "other", "--reference", "en-a") == expected


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"en-a.tsv": "1\tOne.\n2\tTwo.\n1\tAgain.\n"}, "en-a.tsv, line 3 repeats the id 1 of line 1"),
        ({"en-a.tsv": "1\tOne.\n2 Two and more.\n"}, "en-a.tsv, line 2 is not an id, one tab and a text"),
        ({"en-a.tsv": "1\tOne.\n2\tTwo.\tA note.\n"}, "en-a.tsv, line 2 is not an id"),
        ({"en-a.tsv": ""}, "en-a.tsv has no text"),
        ({"english.tsv": "1\tOne.\n"}, "is not named LANGUAGE-VERSION"),
        ({"en-a.txt": "One.\nTwo.\n"}, "give those of its lines with --vref"),
        ({"en-a.txt": "One.\nTwo.\n", "en-b.txt": "One.\n", "vref.txt": "1\n2\n"}, "en-b.txt has 1 lines but"),
        ({"en-a.tsv": "7\tSeven.\n"}, "Only 0 ids are in two or more versions"),
    ],
)
def test_bad_input_is_named(files, message, tmp_path, capsys):
    files = {"fr-a.tsv": "1\tUn.\n2\tDeux.\n3\tTrois.\n"} | files
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert main(["corpus", "prepare", *(str(tmp_path / name) for name in files), "-o", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err and not (tmp_path / "out" / "train.tsv").exists()
