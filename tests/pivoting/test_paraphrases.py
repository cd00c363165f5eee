from types import SimpleNamespace

from paranet_jax.pivoting.paraphrases import select
from paranet_jax.translation.pool import Hypothesis
from paranet_jax.translation.results import Translation
from paranet_jax.translation.sources import Source

OUTPUTS = ["the door is open", "The door's open.", "THE DOORS  OPEN!", "...", "The door is, is, is", "It is open."]


def chosen(n, raw):
    engine = SimpleNamespace(
        tokenizer=SimpleNamespace(encode=str, decode=str),
        read=lambda one: Translation(OUTPUTS[one.tokens[0]], one.log_prob, truncated=one.tokens[0] == 4),
    )
    hypotheses = [Hypothesis((i,), -1.0) for i in range(len(OUTPUTS))]
    return select(engine, Source("The door is open.", (1,), ()), [], hypotheses, n, raw)


def test_copies_repeats_and_cut_outputs_are_left_out():
    results = chosen(6, raw=False)
    assert [one.text for one in results] == ["The door's open.", "It is open."]
    assert "found 2 of 6" in results.warnings[0]


def test_raw_is_untouched_but_a_cut_output_is_flagged():
    results = chosen(5, raw=True)
    assert [one.text for one in results] == OUTPUTS[:5]
    assert results.warnings == ["paraphrase 5 was cut at the length cap"]
