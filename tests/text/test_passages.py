import re

import pytest

from paranet_jax import ParaNetError
from paranet_jax.text.passages import PassageReader


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        (
            "Pay £42.50 by 18:45 at https://shop.example/p?id=7 or write to desk@shop.example.",
            ["£42.50", "18:45", "https://shop.example/p?id=7", "desk@shop.example"],
        ),
        ("Hello {first_name}, your %d parcels leave $DEPOT tonight.", ["{first_name}", "%d", "$DEPOT"]),
        ("Hi {{ user.name }}, %(count)s of ${TOTAL} are <UNK>", ["{{ user.name }}", "%(count)s", "${TOTAL}", "<UNK>"]),
        ("Book a table in [Leeds](city) for [us all](party).", ["[Leeds](city)", "[us all](party)"]),
        ('Wake me at [time : noon] in [Bath]{"entity": "city"}', ["[time : noon]", '[Bath]{"entity": "city"}']),
        ("Seats 4, 14 and 41 are taken, so twelve stand.", ["4", "14", "41", "twelve"]),
        ("It fell by 5% to -3.5 on 2024-01-02 at 5 p.m.", ["5%", "-3.5", "2024-01-02", "5 p.m."]),
        ("Press <b>Save</b> before you close the tab.<br/>", ["<b>Save</b>", "<br/>"]),
        ("<p>The door is open all day.</p>", ["<p>", "</p>"]),
        (
            "Run `make all` with --dry-run on setup.py, **not** max_len",
            ["`make all`", "--dry-run", "setup.py", "**not**", "max_len"],
        ),
        ("The cake turned out great 🎂 and everyone had some.", ["🎂"]),
        ("Señor Dvořák says x < y in the file ~/a_{b}.", ["Señor", "Dvořák", "<", "~/a_{b}"]),
        ("The area is 10² metres and the tag is </s>.", ["10²", "</s>"]),
        ("Write to 12 Mill Lane (see www.example.org/a).", ["12 Mill Lane", "www.example.org/a"]),
        (
            "Dear [first name], see t.co/abc or .env for :key and %x.",
            ["[first name]", "t.co/abc", ".env", ":key", "%x"],
        ),
        ("It is _very good_ <script>var a. B</script>", ["_very good_", "<script>var a. B</script>"]),
        ("A well-known, rather “plain” line and/or its twin, e.g. this one.", []),
    ],
)
def test_protected_spans(reader, text, spans):
    found = reader.protected(text)
    assert [span for span in dict.fromkeys(found) if span in spans] == spans
    assert all(any(span in whole for whole in spans) for span in found)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Hello {first_name}, your %d parcels leave $DEPOT.", "Hello Alex, your 12 parcels leave Maria."),
        ("Press <b>Save</b> in [Leeds](city) 🎂.", "Press Save in Leeds."),
        ("Señor Dvořák said “no”.", 'Senor Dvorak said "no".'),
        ("DO NOT LEAVE BICYCLES IN BOSTON", "Do not leave bicycles in Boston"),
        ("where was i in boston?", "Where was I in Boston?"),
        ("The Doors Close Early Today", "The doors close early today"),
    ],
)
def test_models_read_stand_ins_and_ordinary_case(reader, text, shown):
    assert [part.sentence.shown for part in reader.read(text).parts] == [shown]


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        (
            "The bus was late. We walked instead.  Nobody minded.",
            ["The bus was late.", "We walked instead.", "Nobody minded."],
        ),
        ("First point.\n\n\n  Second point.\r\n", ["First point.", "Second point."]),
        ("- Run `a. B` first.\n\t2) Go on\n> * [x] Done", ["Run `a. B` first.", "Go on", "Done"]),
        ("## Title\n```\nnot this. Nor this.\n```\nleft\tright", ["Title", "left", "right"]),
        ("Dr. Lee paid $4.50. She left.", ["Dr. Lee paid $4.50.", "She left."]),
        ("B) Big house\n\u00a0a) Small one\nIV. Last", ["Big house", "Small one", "Last"]),
        ("We took the bus\u00a0. It worked.", ["We took the bus\u00a0.", "It worked."]),
        ("{name}: https://example.com", []),
    ],
)
def test_sentences_leave_the_layout_alone(reader, text, sentences):
    passage = reader.read(text)
    assert [text[part.start : part.end] for part in passage.parts] == sentences
    assert passage.rebuilt(sentences) == text


def test_kept_terms_match_whole_words_in_any_case(tokenizer):
    reader = PassageReader(tokenizer, "en", 256, ["green apple", "cat", re.compile(r"[a-z]+ing")], ())
    assert reader.protected("Green  Apple is hiring a cat, not cattle.") == ["Green  Apple", "hiring", "cat"]


def test_an_odd_space_after_an_initial_is_read(reader):
    assert reader.read("We took plan B\u00a0. It worked.").parts[-1].end == 27


def test_a_banned_phrase_counts_unless_all_of_it_is_protected(tokenizer):
    reader = PassageReader(tokenizer, "en", 256, (), ["very good", "2 apples", "run"])
    assert [reader.avoided(text) for text in ("a **very** good one", "2 apples, run", "`run` 3 apples")] == [1, 2, 0]


def test_limits_are_named(reader):
    assert reader.read("very " * 600).parts[0].sentence is None
    assert "20,000 characters" in reader.read("a " * 10**6).warnings[0]


@pytest.mark.parametrize(("keep", "avoid"), [([" "], []), ([3], []), ([], [""]), (["Bus"], ["bus"])])
def test_senseless_terms_are_refused(tokenizer, keep, avoid):
    with pytest.raises(ParaNetError, match=r"[Kk]eep|avoid"):
        PassageReader(tokenizer, "en", 256, keep, avoid)


@pytest.mark.parametrize("address", ["12 Mill Lane", "12 Acacia Way", "221B Baker Street"])
def test_a_street_address_is_one_span(reader, address):
    assert address in reader.protected(f"Leave it at {address} today.")
