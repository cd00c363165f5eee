"""Proposing: a varied pool of back-translations for each sentence, and the logit biases that guide its searches."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from paranet_jax.config import Candidates, Sampling
from paranet_jax.pivoting.pivots import Pivot, best_in_each_language
from paranet_jax.pivoting.routes import Routes
from paranet_jax.search.logit_bias import LogitBias
from paranet_jax.text.sentences import Sentence
from paranet_jax.text.words import WORD
from paranet_jax.tokenization.tokenizers import Tokenizer
from paranet_jax.translation.engine import line_seed

_COPY_PENALTY = 2.5
"""At full diversity."""
_POOL_SAMPLING = Sampling(temperature=0.7)
_LOCKED_BONUS = 2.5
_RARE_BONUS = 1.5
_CONTENT_LENGTH = 4
"""Pushed off a shorter word, a decoder mostly writes the wrong article or verb form."""
_BAN = -1e4


def back_translations(
    routes: Routes,
    searches: Candidates,
    sentences: Mapping[Sentence, Sequence[Pivot]],
    diversity: float,
    avoid: Sequence[str],
    sampling: Sampling | None,
) -> dict[Sentence, list[str]]:
    """Those that ended within the maximum length. With `sampling`, all are samples from the mixture.

    Each vocabulary has a mixture of its pieces.
    """
    config, drawing = routes.config, sampling or _POOL_SAMPLING
    samples = max(searches.samples, 3 * config.beam) if sampling else searches.samples
    found: dict[Sentence, list[str]] = {sentence: [] for sentence in sentences}
    for ensemble in routes.ensembles:
        searched, sampled, banned = {}, {}, tuple(bans(avoid, ensemble.tokenizer))
        for sentence, all_pivots in sentences.items():
            if not (pivots := routes.pivots_for(ensemble, all_pivots)):
                continue
            max_length = ensemble.paraphrase_length(sentence.shown)
            biases = (*source_biases(sentence, ensemble.tokenizer, _COPY_PENALTY * diversity), *banned)
            groups = [[pivot] for pivot in best_in_each_language(pivots, searches.lone_pivots)]
            groups += [pivots] if searches.mixture else []
            for number, group in enumerate([] if sampling else groups):
                searched[sentence, number] = ensemble.request(routes.sources(group), max_length, 0, biases)
            if samples:
                seed = line_seed(sentence.shown, drawing)
                sampled[sentence, 0] = ensemble.request(routes.sources(pivots), max_length, seed, biases)

        for requests, width, how in ((searched, config.beam, None), (sampled, samples, drawing)):
            rules = ensemble.lead.rules(width, config.length_penalty, how, allow_unknown=False)
            for (sentence, _), hypotheses in ensemble.search(rules, requests):
                found[sentence] += [
                    output.text for output in map(ensemble.lead.read, hypotheses) if not output.truncated
                ]
    return found


def source_biases(sentence: Sentence, tokenizer: Tokenizer, copy_penalty: float) -> Iterator[LogitBias]:
    """Toward locked and rare words, which pivots often lose, and away from copying the others.

    The penalty is that of Thompson and Post (2020): it grows with the length of the copied run.
    """
    chunks = sentence.shown.split()
    tokens = [tokenizer.encode_word(chunk) for chunk in chunks]
    counts = Counter(token for pieces in tokens for token in pieces)
    words, before, biases = iter(sentence.words), tuple[int, ...](), []
    for chunk, pieces in zip(chunks, tokens, strict=True):
        inside = [next(words)] if chunk.isalpha() else [next(words) for _ in WORD.findall(chunk)]
        if not copy_penalty and len(pieces) == len(inside) == 1 and not inside[0].locked and inside[0].shown == chunk:
            continue
        locked = any(word.locked for word in inside)
        rare = locked or any(tokenizer.count(word.shown) > 1 for word in inside)
        if inside and (locked or rare):
            core = tokenizer.encode_word(chunk.rstrip(".,;:?!\"')"))
            bonus = _LOCKED_BONUS if locked else _RARE_BONUS
            # A word may start with a bare space, which would draw in any word.
            drawn = [place for place, token in enumerate(core) if token != tokenizer.space]
            biases += [LogitBias(core[i], bonus, core[:i], (core[i], counts[core[i]])) for i in drawn]
            if locked and drawn:
                biases.append(LogitBias(tokenizer.end, -_LOCKED_BONUS, (), (core[drawn[0]], counts[core[drawn[0]]])))
        elif copy_penalty and any(len(word.shown) >= _CONTENT_LENGTH for word in inside):
            lead = pieces[:1] if pieces[0] == tokenizer.space else ()
            runs = [before[-run:] + lead for run in (1, 3) if len(before) >= run]
            biases += [LogitBias(pieces[len(lead)], -copy_penalty / 2, run) for run in runs]
        before += pieces
    yield from dict.fromkeys(biases)


def span_biases(sentence: Sentence, tokenizer: Tokenizer, copy_bonus: float) -> Iterator[LogitBias]:
    """For a model that copies well: it may not end before it has written each locked word, and finishes a rare one."""
    return (rule for rule in source_biases(sentence, tokenizer, -copy_bonus) if rule.after or rule.bias < 0)


def bans(words: Sequence[str], tokenizer: Tokenizer) -> Iterator[LogitBias]:
    """Each word's last token is banned after its others, in the usual spellings."""
    for word in words:
        for spelling in dict.fromkeys([word, word.lower(), word.capitalize()]):
            *before, last = tokenizer.encode(spelling)[:-1] or (tokenizer.unknown,)
            yield LogitBias(last, _BAN, tuple(before))
