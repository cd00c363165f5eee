"""Evaluation by reading: blind sheets for the rubric, and the figures that a reader's marks come to."""

import os
import random
import re
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from string import ascii_lowercase
from typing import Any, NamedTuple

from scipy.stats import binomtest

from paranet_jax.errors import ParaNetError, require_version
from paranet_jax.evaluation.generation import TRUSTED_SCORE, Example, SystemOutput
from paranet_jax.evaluation.reports import Estimate, estimate
from paranet_jax.files.lines import file_lines
from paranet_jax.files.marks import HOW_TO_MARK, MARK, Mark, MarkedPair
from paranet_jax.storage import read_json, whole_folder, write_json
from paranet_jax.text.metrics import bleu, ibleu

FORMAT_VERSION = 1
SHEET_CANDIDATES = 500
ALL_FILES = "All files"

_KEY, _README, _MARKS = "key.json", "README.txt", "marks*.txt"
_MARK_LINE = re.compile(rf"([0-9]+[a-z]+)[\s,]+{MARK}")
_MISSING_SHOWN = 20
_INSTRUCTIONS = """\
Do not open key.json: it says what made each candidate, and the marks must be given without knowing that.

In each sheet-N.txt, a numbered source is followed by its candidates. Read each candidate alone, as a careful editor
who must publish it in the source's place. Faults that the source already has cost nothing.

Write marks-N.txt in this folder, with a line for every candidate: its id, then its meaning, grammar and depth.

  12a SG1
  12b WB2

Meaning  S  Same: it says the same. Changes of style, and near-synonyms that fit here, are fine.
         M  Minor: the same gist, but a detail, the tense, the strength of a claim or the definiteness has shifted,
            or a small piece is lost or added.
         W  Wrong: a fact, role, sense, negation, quantity or name is changed, lost or invented, or it cannot be
            understood.
Grammar  G  Good: it adds no error and no phrase that a native writer would not use.
         B  Bad: it adds one.
Depth    0  A copy, or only case, punctuation, spelling, a contraction or an article differs.
         1  Words or short phrases are replaced in place.
         2  The structure changes too: a clause or phrase moves, or the voice, the construction or the kind of
            question is new.

When all are marked, run `paranet evaluate generation --marks DIR`, where DIR is this folder.
"""


class SystemRun(NamedTuple):
    """A system's ranked outputs for each source, and how long it took to make them."""

    outputs: Sequence[Sequence[SystemOutput]]
    seconds: float


def require_unused(folder: Path) -> None:
    """New sheets would give the ids of old marks to other candidates."""
    for pattern in ("sheet-*.txt", _MARKS, _KEY, _README):
        if found := sorted(folder.glob(pattern)):
            raise ParaNetError(f"{folder} already has {found[0].name}; give --sheets a new folder")
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ParaNetError(f"{nearest} is not a folder that can be written; give --sheets another folder")


def write_sheets(folder: Path, files: Mapping[str, Sequence[Example]], runs: Mapping[str, SystemRun]) -> dict[str, Any]:
    """Each run has the outputs for all files, in their order. Gives the key."""
    examples = [(name, example) for name in files for example in files[name]]
    sentences = [
        _sentence(name, example, {system: run.outputs[index] for system, run in runs.items()})
        for index, (name, example) in enumerate(examples)
    ]
    sheets = _deal(sentences)
    speeds = {system: {"lines_per_second": len(sentences) / run.seconds} for system, run in runs.items()}
    key = {"format_version": FORMAT_VERSION, "systems": speeds, "sentences": sentences}
    require_unused(folder)  # Another run may have filled it while this one was generating.
    with whole_folder(folder) as draft:
        for number, lines in enumerate(sheets, 1):
            (draft / f"sheet-{number}.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        (draft / _README).write_text(_INSTRUCTIONS, encoding="utf-8")
        write_json(draft / _KEY, key)
    return key


def _on_a_line(text: str) -> str:
    return " ".join(text.splitlines()).strip()


def _sentence(file: str, example: Example, systems: Mapping[str, Sequence[SystemOutput]]) -> dict[str, Any]:
    """Its entry in the key, before it has a place on a sheet. No output has a BLEU of 0, as in `measure`."""
    source, references = example
    outputs = {}
    for system, ranked in systems.items():
        first = ranked[0] if ranked and ranked[0].text.strip() else SystemOutput("")
        outputs[system] = {
            "id": None,
            "text": first.text,
            "score": None if first.score is None else float(first.score),
            "ibleu": ibleu(first.text, source, references) if references else None,
            "self_bleu": bleu(first.text, [source]),
        }
    return {"file": file, "sheet": None, "source": source, "references": references, "outputs": outputs}


def _deal(sentences: Sequence[dict[str, Any]]) -> list[list[str]]:
    """The lines of each sheet. Fills in the sentences' sheets and the outputs' ids."""
    shuffler = random.Random(0)
    readable = [sentence for sentence in sentences if any(output["text"] for output in sentence["outputs"].values())]
    shuffler.shuffle(readable)
    sheets: list[list[str]] = []
    room = 0
    for number, sentence in enumerate(readable, 1):
        outputs = [output for output in sentence["outputs"].values() if output["text"]]
        # Sorted first, so that the order of the systems leaves no trace.
        texts = sorted({_on_a_line(output["text"]) for output in outputs})
        shuffler.shuffle(texts)
        ids = {text: f"{number}{_letters(place)}" for place, text in enumerate(texts)}
        if len(texts) > room:
            sheets.append([])
            room = SHEET_CANDIDATES
        room -= len(texts)
        sheets[-1] += [f"{number} {_on_a_line(sentence['source'])}", *(f"  {ids[text]} {text}" for text in texts)]
        sentence["sheet"] = len(sheets)
        for output in outputs:
            output["id"] = ids[_on_a_line(output["text"])]
    return sheets


def _letters(place: int) -> str:
    """a to z, then aa, ab and so on."""
    rounds, letter = divmod(place, len(ascii_lowercase))
    return (_letters(rounds - 1) if rounds else "") + ascii_lowercase[letter]


def candidate_sheets(key: Mapping[str, Any]) -> dict[str, int]:
    """The sheet that each id is on, in the order of reading."""
    sheets = {
        output["id"]: sentence["sheet"]
        for sentence in key["sentences"]
        for output in sentence["outputs"].values()
        if output["id"]
    }
    return dict(sorted(sheets.items(), key=lambda entry: (int(entry[0].rstrip(ascii_lowercase)), entry[0])))


def read_key(folder: Path) -> dict[str, Any]:
    path = folder / _KEY
    if not path.is_file():
        raise ParaNetError(f"No such file: {path}; give --marks a folder that --sheets wrote")
    key = read_json(path)

    def require(sound: object, part: str) -> None:
        if not sound:
            raise ParaNetError(f"{path} is damaged at {part}; restore the file")

    require("format_version" in key, "format_version")
    require_version(path, key["format_version"], FORMAT_VERSION)
    systems, sentences = key.get("systems"), key.get("sentences")
    require(systems and isinstance(systems, dict), "systems")
    require(sentences and isinstance(sentences, list), "sentences")
    for system, speed in key["systems"].items():
        require(_has(speed, lines_per_second=float | int), f"the system {system!r}")
    for number, sentence in enumerate(key["sentences"], 1):
        whole = _has(sentence, file=str, sheet=int | None, source=str, outputs=dict)
        require(whole and sentence["outputs"].keys() == key["systems"].keys(), f"sentence {number}")
        for system, output in sentence["outputs"].items():
            require(_is_output(output, sentence["sheet"]), f"sentence {number}, in the output of {system!r}")
    return key


def _has(entry: object, **kinds: Any) -> bool:
    return isinstance(entry, dict) and all(name in entry and isinstance(entry[name], kinds[name]) for name in kinds)


def _is_output(output: Any, sheet: int | None) -> bool:
    figure = float | int
    if not _has(output, id=str | None, text=str, score=figure | None, ibleu=figure | None, self_bleu=figure):
        return False
    if not output["text"]:
        return output["id"] is None
    return bool(sheet and re.fullmatch("[0-9]+[a-z]+", output["id"] or ""))


def read_marks(folder: Path, key: Mapping[str, Any]) -> dict[str, Mark]:
    """A mark for every candidate of the key, from whichever file of marks has it."""
    sheets = candidate_sheets(key)
    marks: dict[str, Mark] = {}
    places: dict[str, str] = {}
    for path in sorted(folder.glob(_MARKS)):
        for number, line in enumerate(file_lines(path), 1):
            # A spreadsheet saves empty cells as bare commas.
            if not (cells := line.replace(",", " ").strip().lower()):
                continue
            place = f"{path}, line {number}"
            if not (match := _MARK_LINE.fullmatch(cells)):
                raise ParaNetError(
                    f"{place} is not an id and its marks: {line[:40]!r}; write it like `12c SG1`, with {HOW_TO_MARK}"
                )
            candidate, mark = match[1], Mark.spelled(*match.groups()[1:])
            if candidate not in sheets:
                raise ParaNetError(f"{place} marks {candidate}, which is on no sheet; correct the id")
            if marks.setdefault(candidate, mark) != mark:
                raise ParaNetError(
                    f"{place} marks {candidate} as {mark}, but {places[candidate]} has {marks[candidate]}; "
                    "remove the wrong line"
                )
            places.setdefault(candidate, place)
    if missing := [candidate for candidate in sheets if candidate not in marks]:
        sheet = sheets[missing[0]]
        ids = [candidate for candidate in missing if sheets[candidate] == sheet]
        more = f" and {len(ids) - _MISSING_SHOWN} more" if len(ids) > _MISSING_SHOWN else ""
        later = f" (later sheets lack {len(missing) - len(ids)})" if len(missing) > len(ids) else ""
        raise ParaNetError(
            f"{folder / f'marks-{sheet}.txt'} has no marks for {', '.join(ids[:_MISSING_SHOWN])}{more}{later}; "
            f"add a line for each candidate of sheet-{sheet}.txt"
        )
    return marks


def marked_pairs(folder: Path) -> list[MarkedPair]:
    """Each distinct candidate, whichever systems wrote it."""
    marks = read_marks(folder, key := read_key(folder))
    pairs = {
        output["id"]: MarkedPair(sentence["source"], output["text"], marks[output["id"]])
        for sentence in key["sentences"]
        for output in sentence["outputs"].values()
        if output["id"]
    }
    return list(pairs.values())


def marked_rows(key: Mapping[str, Any], marks: Mapping[str, Mark]) -> dict[str, list[dict[str, Any]]]:
    """Each system's row for each sentence, in the order of the files."""
    systems: dict[str, list[dict[str, Any]]] = {system: [] for system in key["systems"]}
    for sentence in key["sentences"]:
        for system, output in sentence["outputs"].items():
            row = {"file": sentence["file"], "source": sentence["source"], "output": output["text"]}
            row |= {name: output[name] for name in ("id", "score", "ibleu", "self_bleu")}
            row |= marks[output["id"]]._asdict() if output["id"] else dict.fromkeys(Mark._fields)
            systems[system].append(row)
    return systems


def summarise_marks(systems: Mapping[str, Sequence[Mapping[str, Any]]]) -> dict[str, dict[str, dict[str, Any]]]:
    """Each system's figures for each file, and for all together if there are several."""
    files = list(dict.fromkeys(row["file"] for row in chain(*systems.values())))
    parts = {name: [name] for name in files} | ({ALL_FILES: files} if len(files) > 1 else {})
    return {
        title: {system: _figures([row for row in rows if row["file"] in names]) for system, rows in systems.items()}
        for title, names in parts.items()
    }


def _figures(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    def is_sound(row: Mapping[str, Any]) -> bool:
        return (row["meaning"], row["grammar"]) == ("S", "G")

    figures = {
        "sentences": len(rows),
        "good": share([is_sound(row) and row["depth"] > 0 for row in rows]),
        "deep": share([is_sound(row) and row["depth"] == 2 for row in rows]),
        "wrong": share([row["meaning"] == "W" for row in rows]),
        "bad_grammar": share([row["grammar"] == "B" for row in rows]),
        "no_output": share([row["id"] is None for row in rows]),
        "ibleu": estimate([row["ibleu"] for row in rows if row["ibleu"] is not None]),
        "self_bleu": estimate([row["self_bleu"] for row in rows]),
        "with_references": sum(row["ibleu"] is not None for row in rows),
    }
    if scored := [row for row in rows if row["score"] is not None]:
        verdicts = [is_sound(row) for row in scored if row["score"] >= TRUSTED_SCORE]
        figures["trusted"] = share([row["score"] >= TRUSTED_SCORE for row in scored])
        figures["trusted_sound"] = share(verdicts)
        figures |= {"trusted_count": len(verdicts), "trusted_sound_count": sum(verdicts)}
    return figures


def share(verdicts: Sequence[bool]) -> Estimate | None:
    """With Wilson's 95% interval, because a bootstrap interval has no width at 0 or 1."""
    if not verdicts:
        return None
    low, high = binomtest(sum(verdicts), len(verdicts)).proportion_ci(method="wilson")
    return Estimate(sum(verdicts) / len(verdicts), float(low), float(high))
