"""The inputs of the parity tests, and what `transformers` made of them."""

import json
from pathlib import Path

PATH = Path(__file__).parent / "data" / "reference.json"
PROBED_IDS = [0, 1, 2, 3, 5, 8, 1000, 10000, 31999, 32127]
ATTENDED = ("the big cat sees a bird", "a bird hears")
CASES = [
    ("google-t5/t5-small", "en", "fr", "translate English to French: "),
    ("google/flan-t5-small", "fr", "en", "translate French to English: "),
]


def sentences(language):
    rows = PATH.with_name("sentences.tsv").read_text(encoding="utf-8").splitlines()
    return [row.split("\t")[["en", "fr"].index(language)] for row in rows]


def recorded(name):
    return json.loads(PATH.read_text(encoding="utf-8"))[name]
