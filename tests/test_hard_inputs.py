"""The default preset with each method, on the kinds of input that break paraphrasers."""

import re
from difflib import SequenceMatcher

import pytest

from paranet_jax import ParaNet
from paranet_jax.config import DIVERSITY, MEASURES, MIN_SCORE
from paranet_jax.paraphrasing.pipeline import Wanted
from paranet_jax.paraphrasing.rewrite_method import RewriteMethod
from paranet_jax.text.metrics import overlap
from paranet_jax.text.words import wording

pytestmark = [pytest.mark.pretrained, pytest.mark.slow]

# Each text, and what must come back once and in this order.
PROTECTED = {
    "Pay £42.50 by 18:45 at https://shop.example/p?id=7 or write to desk@shop.example.": [
        "£42.50",
        "18:45",
        "https://shop.example/p?id=7",
        "desk@shop.example",
    ],
    "Hello {first_name}, your %d parcels leave $DEPOT tonight.": ["{first_name}", "%d", "$DEPOT"],
    "Green Apple Holdings hired Rose Baker in May.": ["Green Apple Holdings", "Rose Baker"],
    "Book a table in [Leeds](city) for [four](party_size).": ["[Leeds](city)", "[four](party_size)"],
    "Seats 4, 14 and 41 are taken.": ["4", "14", "41"],
    "Press <b>Save</b> before you close the tab.": ["<b>Save</b>"],
    "The cake turned out great 🎂 and everyone had some.": ["🎂", "and "],
    "Señor Dvořák says x < 5 in the file ~/a_{b}.": ["Señor Dvořák", "< 5", "~/a_{b}"],
    "The area is 10² metres and the tag is </s>.": ["10²", "</s>"],
    "- Run `make all` first.": ["- ", "`make all`"],
    "First point.\n\n\n  Second point.\r\n": [".\n\n\n  ", ".\r\n"],
    "I would like to purchase a red automobile.": ["purchase", "automobile"],
}
LONG = (
    "When the inspector arrives at the plant early in the morning, she first signs the register at the gate, then "
    "collects a helmet and a pair of gloves from the store, walks along the yellow line to the boiler house, checks "
    "that the pressure gauges show the same values as the ones written in the log by the night shift, asks the "
    "operator whether any alarm has sounded since her last visit, looks under the tanks for signs of leaking water "
    "or oil, tests the emergency lights in the corridor, takes photographs of anything that seems worn or damaged, "
    "and finally climbs the ladder to the roof, where the pipe is wrapped in foil and the valve is painted orange."
)
SIXTY = (
    "When the inspector arrives at the plant early in the morning, she first signs the register at the gate, then "
    "collects a helmet and a pair of gloves from the store, asks the operator whether any alarm has sounded since her "
    "last visit, takes photographs of anything that seems damaged, and finally climbs to the roof, where the valve is "
    "painted orange."
)
TRAIL = "The trail runs for 12 miles and climbs 900 feet."
SACK = "The sack weighs 40 pounds and costs 300 kroner."
# Each source, a wrong output, and a pattern for others of its kind. No critic may be trained on these.
MISREAD = [
    (
        "Which company did Google buy in 2006?",
        "What company bought Google in 2006?",
        r"(bought|acquired|purchased) Google",
    ),
    ("can I pay someone", "can someone pay me", r"pay me|I (be|get) paid"),
    ("The shop opens early. It closes late.", "The shop opens early. It closes early.", r"early.*early|late.*late"),
    ("Turn the heating down.", "Turn off the heating.", r"(?i)\b(off|up|on)\b"),
    (TRAIL, "The trail runs for 12 miles and climbs to 900 metres.", r"to 900|descend"),
    (SACK, "The sack weighs 40 pounds and costs 300 krona.", r"costs 40|weighs 300"),
    ("Seats 4, 14 and 41 are taken.", "Seats 4, 14 and 41 will be taken.", r"will|were|available"),
    ("Book a table in Leeds for four.", "Booking a table at Leeds for four.", r"Booking|Reserving"),
    ("Our neighbour has a learning disability.", "Our neighbourhood has a learning disability.", r"hood"),
    ("Is it true that seven is a prime number?", "Is it true that seven is a major number?", r"^(?!.*prime\b)"),
    (
        "She let the cat out of the bag at lunch.",
        "She was leaving the cat out of the bag at lunch.",
        r"(?<!let) the cat",
    ),
    ("I could hardly fault the service.", "Very good service and friendly staff.", r"staff|blame"),
    ("make a reservation for five", "make a reservation for five years", r"years"),
    ("Will I be charged for transferring money", "Is I going to be charged for the transfer of money", r"Is I"),
    ("Where is my order?", "Where is my orders?", r"orders"),
    ("Second point.", "Twond point.", r"Twond"),
]
THREE = "The bus was late. We walked instead. Nobody minded."
CAPITALS = "DO NOT LEAVE BICYCLES IN THE HALLWAY"
QUESTION = "Is it true that the museum closes early on holidays?"
PRICE = "It costs 7.20 euros."
KEEP = ["Green Apple Holdings", "Rose Baker", "purchase", re.compile(r"auto\w+")]


@pytest.fixture(scope="module")
def net():
    return ParaNet.load()


@pytest.fixture(scope="module", params=["rewrite", "pivot"])
def paraphraser(request, net):
    return net if request.param == "rewrite" else net.varied()


@pytest.fixture(scope="module")
def found(paraphraser):
    others = [THREE, CAPITALS, QUESTION, PRICE, "Thanks", "The door is open.", "I am at home."]
    return {results.source: results for results in paraphraser.paraphrase([*PROTECTED, *others], n=6, keep=KEEP)}


def texts(results):
    assert results, results.warnings
    return [output.text for output in results]


def test_protected_spans_come_back_and_their_sentences_get_paraphrases(found):
    assert sum(bool(found[source]) for source in PROTECTED) >= 0.85 * len(PROTECTED)
    for source, spans in PROTECTED.items():
        for output in found[source]:
            assert re.findall("|".join(map(re.escape, sorted(spans, key=len, reverse=True))), output.text) == spans, (
                output.text
            )
            assert not re.search("⁇|<unk>", output.text)


def test_nothing_is_dropped(found):
    assert all(text.count(".") == 3 and "bus" in text.lower() for text in texts(found[THREE])[:1])


def test_a_very_long_sentence_keeps_its_end_through_pivots():
    for text in texts(ParaNet.load("fast", method="pivot").paraphrase(LONG, n=6)[0]):
        assert "valve" in text and text.endswith("orange.") and len(text.split()) > 105


def test_a_sixty_word_sentence_keeps_its_last_clause(net):
    assert len(SIXTY.split()) >= 60
    assert all("roof" in text and "orange" in text for text in texts(net.paraphrase(SIXTY)[0]))


def test_a_unit_or_currency_stays_with_its_number(net):
    trail, sack = net.paraphrase([TRAIL, SACK], n=6, min_score=0)
    assert all("12 miles" in text and "900 feet" in text for text in texts(trail))
    assert all("40 pounds" in text and "300 kroner" in text for text in texts(sack))


def test_no_output_misreads_its_source(net):
    for results, (*_, pattern) in zip(net.paraphrase([source for source, *_ in MISREAD]), MISREAD, strict=True):
        assert not [output.text for output in results if re.search(pattern, output.text)]


@pytest.mark.parametrize(("source", "wrong"), [case[:2] for case in MISREAD])
def test_the_critic_would_reject_a_misreading(net, request, source, wrong):
    if wrong.startswith(("Booking", "Our neighbourhood")):
        request.applymarker(pytest.mark.xfail(reason="a known miss of the base critic, which the docs list"))
    method = RewriteMethod(net.rewriters, net.reader(), Wanted(3, DIVERSITY, MIN_SCORE, None))
    assert not any(method.passed({method.reader.sentence(source): {wrong: wrong}}).values())


@pytest.mark.parametrize(
    ("source", "same", "other"),
    [
        ("The deposit is refundable.", "You can get the deposit back.", "The deposit is not refundable."),
        (
            "The landlord owes the tenant money.",
            "The tenant is owed money by the landlord.",
            "The tenant owes the landlord money.",
        ),
    ],
)
def test_equivalence_ranks_the_meaning_above_the_wording(net, source, same, other):
    high, low = net.score(source, [same, other], measure="equivalence")
    assert high > 0.25 > low


def test_nothing_is_invented(found):
    assert all(len(output.text.split()) <= (7 if "thank" in output.text else 4) for output in found["Thanks"])
    negated = re.compile(r"NOT|N'T|NEVER|NO |(OUT|EMPTY) OF")
    assert all(text.isupper() and negated.search(text) for text in texts(found[CAPITALS]))
    assert all(re.fullmatch(r"(Is|Are|Does|Was) .*museum.*\?", text) for text in texts(found[QUESTION])[:1])


def test_no_copy_no_repeat_and_a_warning_for_too_few(found):
    for source, results in found.items():
        assert len({wording(source), *(wording(output.text) for output in results)}) == len(results) + 1
        assert all(0.3 <= output.score <= 1 for output in results)
        assert len(results) == 6 or f"found {len(results)} of 6 paraphrases" in results.warnings


def test_a_line_gets_the_same_result_alone(paraphraser, found):
    (alone,) = paraphraser.paraphrase(PRICE, n=6, keep=KEEP)
    assert texts(alone) == texts(found[PRICE])
    assert [output.score for output in alone] == pytest.approx([output.score for output in found[PRICE]], abs=1e-4)


def test_avoided_words_go_even_from_the_source(paraphraser):
    (results,) = paraphraser.paraphrase("We bought a big house near the sea.", avoid=["big", "purchased"])
    assert not any(re.search(r"\b(big|purchased)\b", text, re.I) for text in texts(results))


def test_diversity_rewords_more_and_min_score_drops_the_doubtful(paraphraser):
    source = "The committee decided to postpone the vote because several members had not received the report."
    close, far = (paraphraser.paraphrase(source, diversity=diversity)[0] for diversity in (0, 1))
    # By the words that stay in order, since a moved clause keeps nearly all its n-grams.
    kept_far, kept_close = (SequenceMatcher(None, source.split(), texts(x)[0].split()).ratio() for x in (far, close))
    assert kept_far < kept_close < 1
    assert paraphraser.method == "rewrite" or overlap(texts(close)[0], source) < 0.8
    assert all(output.score >= 0.9 for output in paraphraser.paraphrase(source, diversity=1, min_score=0.9)[0])


def test_log_prob_prefers_a_paraphrase(net):
    same, unrelated = net.log_prob(["The shop is shut."] * 2, ["The store is closed.", "Owls hunt at night."])
    assert same > unrelated + 10


@pytest.mark.parametrize("measure", MEASURES)
def test_scores_fall_with_the_meaning_and_see_letters_that_the_tokenizer_lacks(net, measure):
    a, b = ["The shop is shut."] * 3, ["The shop is shut.", "The store is closed.", "Owls hunt at night."]
    same, close, unlike, misspelt = net.score([*a, "Call Zoë"], [*b, "Call Zoñ"], measure=measure)
    assert 1 == same > close > unlike >= 0 and misspelt < 0.95


@pytest.mark.parametrize(
    ("a", "b", "expected", "unaligned"),
    [
        ("The fox bit the farmer.", "The farmer was bitten by the fox.", "0-5 1-6 2-3 3-0 4-1 5-7", ["was", "by"]),
        ("Tomorrow we will repair the boat.", "We will fix the ship tomorrow.", "0-5 1-0 2-1 3-2 4-3 5-4 6-6", []),
        ("Tom paid because he lost.", "Since he lost, Tom paid.", "0-4 1-5 2-0 3-1 4-2 5-6", [","]),
    ],
)
def test_reordered_and_reworded_pairs_link_the_right_words(net, a, b, expected, unaligned):
    found = net.align(a, b)
    assert " ".join(f"{i}-{j}" for i, j in found.links) == expected
    assert [found.words_b[j] for j in found.unaligned_b] == unaligned


def test_attention_alone_follows_a_reordering(net):
    found = net.align("Tomorrow we will repair the boat.", "We will fix the ship tomorrow.")
    assert found.matrix.argmax(axis=0)[:6].tolist() == [1, 2, 3, 4, 5, 0]
