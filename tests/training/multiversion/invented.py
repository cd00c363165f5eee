"""Versions of an invented text in invented languages, so that each verse's true id is known."""

import csv
import random

from paranet_jax.cli.main import main

IDS = [f"{book}.{chapter}.{verse}" for book in ("ONE", "2ND") for chapter in range(1, 11) for verse in range(1, 21)]


def version(name, ids=IDS):
    """A language has its own words. A version leaves some out, and orders the rest its own way."""
    spelling = random.Random(name.partition("-")[0])
    words = ["".join(spelling.choices("abcdefghijklmnop", k=spelling.randint(4, 7))) for _ in range(500)]
    verses = {}
    for id in ids:
        meaning, style = random.Random(id), random.Random(name + id)
        ideas = meaning.choices(words, [1 / (rank + 20) for rank in range(500)], k=meaning.randint(7, 18))
        verses[id] = " ".join(style.sample(ideas, len(ideas) - 1)) + "."
    return verses


def write(folder, versions):
    for name, verses in versions.items():
        (folder / f"{name}.tsv").write_text("".join(f"{id}\t{text}\n" for id, text in verses.items()), "utf-8")
    return [folder / f"{name}.tsv" for name in versions]


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def prepare(files, output, *options):
    """The rows of each part."""
    assert main(["corpus", "prepare", *map(str, files), "-o", str(output), *map(str, options)]) == 0
    return {part: table(output / f"{part}.tsv") for part in ("train", "dev", "test")}


def columns(parts):
    rows = [row for part_rows in parts.values() for row in part_rows]
    return {name: {row["id"]: row[name] for row in rows if row[name]} for name in list(rows[0])[1:]}
