import random

import pytest

from paranet_jax.text.rewrites import RewriteReader, essential_words, keeps_names


@pytest.fixture(scope="module")
def restore(tokenizer):
    def restored(text, rewrite, **options):
        reader = RewriteReader(tokenizer, "en", 256, **options)
        found = reader.restored(reader.sentence(text), rewrite)
        return found if found and reader.protected(found) == reader.protected(text) else None

    return restored


@pytest.mark.parametrize(
    ("text", "rewrite", "expected"),
    [
        ("Hello {name}, your %d parcels leave.", "Hi Alex, your 12 parcels go.", "Hi {name}, your %d parcels go."),
        ("Book a table in [Leeds](city).", "In Leeds, book a table.", "In [Leeds](city), book a table."),
        ("Book it in [東京](city) today.", "Today, book it in Alex.", "Today, book it in [東京](city)."),
        ("Dvořák was late.", "Dvorak came late.", "Dvořák came late."),
        ("It is {name}'s cake.", "The cake is Alex's.", "The cake is {name}'s."),
        ("The cake was great 🎂 and we ate.", "The cake was fine and we dined.", "The cake was fine 🎂 and we dined."),
        ("<p>The bus was late.</p>", "The coach came late.", "<p>The coach came late.</p>"),
        ("DO NOT LEAVE 5 km EARLY", "Do not go 5 km early.", "DO NOT GO 5 km EARLY"),
        ("where do i pay", "Where can I pay?", "where can i pay"),
        ("“We walked,” he said.", 'He said: "We walked."', "He said: “We walked.”"),
        ("It’s late!", "It's not early.", "It’s not early!"),
        ("Terms &amp; rules apply.", "The terms and rules hold.", "The terms &amp; rules hold."),
        ("Pay the bus and [the bus](b).", "Fund the bus and the bus.", "Fund the bus and [the bus](b)."),
    ],
)
def test_the_users_spans_case_and_punctuation_come_back(restore, text, rewrite, expected):
    assert restore(text, rewrite) == expected


@pytest.mark.parametrize(
    ("text", "rewrite"),
    [
        ("Hello {name}, pay today.", "Hello, pay today."),
        ("Hello {name}, pay today.", "Hello Alex, pay today, Alex."),
        ("Take a dose every eight hours.", "Take a dose a day for eight hours."),
        ("It runs 12 miles and climbs 900 feet.", "It goes 12 miles and climbs 900 metres."),
        ("It weighs 40 pounds and costs 300 kroner.", "It weighs 40 pounds and is 300 krona."),
        ("We walked for three days.", "We walked for three weeks."),
        ("Seats 4 and 14 are open.", "Seats 14 and 4 are free."),
        ("We ran %d of %d times.", "Of 13 times, we ran 12."),
        ("Is the door open?", "The door is open."),
        ('He said "run" today.', "Today he said run."),
        ("<i>Close all the green doors</i> before leaving today.", "Before leaving today close all the green doors."),
    ],
)
def test_a_rewrite_that_breaks_a_guarantee_is_rejected(restore, text, rewrite):
    assert restore(text, rewrite) is None


def test_reordering_moves_spans_unless_their_order_carries_meaning(restore):
    moved = "At 9, Maria pays Alex."
    assert restore("{a} is paid by {b} at 9.", moved) is None
    assert restore("{a} is paid by {b} at 9.", moved, reorder=True) == "At 9, {b} pays {a}."
    assert restore("%s is paid by %s at 9.", moved, reorder=True) is None
    assert (
        restore("%s is paid by %s at 9.", "At 9, Alex gets it from Maria.", reorder=True) == "At 9, %s gets it from %s."
    )


def test_a_copy_of_what_the_rewriter_reads_is_the_users_text(tokenizer):
    pieces = ["the", "bus", "was", "late,", "{n}", "%d", "<b>Save</b>", "<br/>", "🎂", "Zoë", "[a bus](x)", "12 miles"]
    pieces += ["https://a.example/b", "`make`", "&amp;", "(today)", "“open”", "10²", "Leeds", "@user"]
    reader, draw = RewriteReader(tokenizer, "en", 256), random.Random(0)
    for _ in range(300):
        text = " ".join(["We", *draw.choices(pieces, k=draw.randint(1, 6)), "walked."])
        sentence = reader.sentence(text)
        assert reader.restored(sentence, sentence.shown) == text


def test_a_training_pair_has_one_stand_in_for_one_span(tokenizer):
    pair = RewriteReader(tokenizer, "en", 256).training_pair("pay {a} and book {b}", "book {b} and pay {a}")
    assert pair == ("Pay Alex and book Maria", "Book Maria and pay Alex")


def test_names_are_neither_lost_nor_invented(reader):
    sentence = reader.sentence("We walked to Leeds with Ann.")
    assert keeps_names(sentence, "With Ann, we went to Leeds's centre.")
    assert not keeps_names(sentence, "We walked to the city with Ann.")
    assert not keeps_names(sentence, "We walked to Leeds with Ann and Bob.")


def test_articles_and_contractions_are_no_rewording():
    assert essential_words("I am not going to the shop.") == essential_words("i’m not going to a shop")
    assert essential_words("I cannot go.") == essential_words("I can't go!") != essential_words("I won't go.")


def test_a_time_ends_a_sentence_only_before_a_capital(tokenizer):
    passage = RewriteReader(tokenizer, "en", 256).read("Come at 5 p.m. on Friday. Go at 9 a.m. Take the bus.")
    assert [part.sentence.text for part in passage.parts] == [
        "Come at 5 p.m. on Friday.",
        "Go at 9 a.m.",
        "Take the bus.",
    ]
