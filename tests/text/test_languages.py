import pytest

from paranet_jax.text.languages import LANGUAGES


@pytest.mark.parametrize(
    ("source", "sound", "unsound"),
    [
        ("Do not run.", "Don’t run.", "Do run."),
        ("Is seven prime?", "Can seven be called prime?", "Seven is prime?"),
        ("when did it open?", "when was it opened?", "when it opened?"),
        ("They say so.", "They claim so.", "She says so."),
        ("Ask us if you must.", "Ask us if need be.", "Ask us if we must."),
        ("Rain is likely.", "It is likely to rain.", "Rain are likely."),
        ("Fly to Rome.", "Travel to Rome.", "Travel from Rome."),
        ("Seven is a prime.", "Seven is prime.", "Seven are a number."),
        ("In any 24 hour period.", "In 24 hours.", "In a 24 hours."),
        ("Set an alarm.", "Set a useful alarm.", "Set a alarm."),
    ],
)
def test_faults_of_back_translation(source, sound, unsound):
    assert [LANGUAGES["en"].is_sound(source, text) for text in (sound, unsound)] == [True, False]


@pytest.mark.parametrize(
    ("language", "source", "sound", "unsound"),
    [
        ("de", "Er steht nicht am Tor.", "Er steht nicht an dem Tor.", "Er steht am Tor."),
        ("es", "No quiere salir.", "No va a ir.", "Quiere salir."),
        ("fr", "Il ne vient pas.", "Il n’arrive pas.", "Il arrive."),
    ],
)
def test_other_languages_keep_their_negation_and_ignore_english_rules(language, source, sound, unsound):
    assert [LANGUAGES[language].is_sound(source, text) for text in (sound, unsound)] == [True, False]
