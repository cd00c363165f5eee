"""Phrase-based translation by stack decoding (Koehn 2004), and the probability of a given translation."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import combinations
from operator import add, itemgetter
from typing import NamedTuple

from paranet_jax.smt.language_model import END, START, Context, LanguageModel
from paranet_jax.smt.phrases import Phrase, PhraseEntry, PhraseTable

FEATURES = (
    *("source_given_target", "lexical_source_given_target", "target_given_source", "lexical_target_given_source"),
    *("words", "phrases", "language_model", "distortion"),
)
_WEIGHTS = (0.2, 0.2, 0.2, 0.2, 1.0, 0.2, 0.5, -0.3)
"""Those with which Moses starts."""
_FLUENCY, _JUMP = _WEIGHTS[-2:]
_OPTIONS = 8
_STACK = 24
_MARGIN = 5.0
_LONGEST_JUMP = 6
_UNSEEN_SHARE = 0.01
_UNKNOWN_WORD = -15.0


class Derivation(NamedTuple):
    score: float
    words: Phrase
    features: tuple[float, ...]


class _Option(NamedTuple):
    estimate: float
    """With the language model's score out of context."""
    alone: Derivation


class _Arc(NamedTuple):
    before: "_Node"
    option: Derivation
    fluency: float
    jump: int


class _Node:
    """Hypotheses that nothing later can tell apart."""

    __slots__ = ("arcs", "outlook", "score")

    def __init__(self, score: float, outlook: float) -> None:
        self.score, self.outlook, self.arcs = score, outlook, list[_Arc]()


_Signature = tuple[int, int, Context]
"""The bits of the covered words, the end of the last phrase, and the language model's context."""


class Decoder:
    """Words are escaped, as in the files. One that the table lacks is copied."""

    def __init__(self, table: PhraseTable, model: LanguageModel) -> None:
        self.table, self._model = table, model
        self._options = lru_cache(2**16)(self._best_options)
        self._probabilities = lru_cache(2**16)(self._target_probabilities)
        self.translate = lru_cache(2**12)(self._translate)

    def _best_options(self, source: Phrase) -> list[_Option]:
        options = []
        for target, logs in heapq.nlargest(4 * _OPTIONS, self._entries(source), key=lambda entry: sum(entry.logs)):
            features = (*logs, len(target), 1)
            score = sum(weight * value for weight, value in zip(_WEIGHTS, features, strict=False))
            estimate = score + _FLUENCY * self._model.extend((), target)[0]
            options.append(_Option(estimate, Derivation(score, target, features)))
        return heapq.nlargest(_OPTIONS, options)

    def _translate(self, source: Phrase, n: int) -> list[Derivation]:
        """Up to `n` distinct outputs, best first."""
        size, extend = len(source), self._model.extend
        spans = {span: options for span in self._spans(size) if (options := self._options(source[slice(*span)]))}
        outlook_of = _outlooks(size, {span: options[0].estimate for span, options in spans.items()})
        stacks: list[dict[_Signature, _Node]] = [{(0, 0, (START,)): _Node(0, 0)}, *({} for _ in source)]
        floors = [-math.inf] * (size + 1)
        for count, stack in enumerate(stacks[:-1]):
            best = heapq.nlargest(_STACK, stack.items(), key=lambda item: item[1].score + item[1].outlook)
            for (covered, last, context), node in best:
                for start, end in self._next_spans(covered, last, size):
                    now, jump, reached = covered | (1 << end) - (1 << start), abs(start - last), count + end - start
                    if (start, end) not in spans:
                        continue
                    outlook, base = outlook_of(now, end), node.score + _JUMP * jump
                    for estimate, option in spans[start, end]:
                        if base + estimate + outlook < floors[reached] - _MARGIN / 2:
                            break
                        fluency, after = extend(context, (*option.words, END) if reached == size else option.words)
                        score = base + option.score + _FLUENCY * fluency
                        if score + outlook < floors[reached]:
                            continue
                        floors[reached] = max(floors[reached], score + outlook - _MARGIN)
                        state = (now, 0, ()) if reached == size else (now, end, after)
                        merged = stacks[reached].get(state) or stacks[reached].setdefault(state, _Node(score, outlook))
                        merged.score = max(merged.score, score)
                        merged.arcs.append(_Arc(node, option, fluency, jump))
        (last_node,) = stacks[-1].values()
        return _best_paths(last_node, n)

    def _spans(self, size: int) -> Iterator[tuple[int, int]]:
        return ((i, j) for i in range(size) for j in range(i + 1, min(size, i + self.table.longest) + 1))

    def _next_spans(self, covered: int, last: int, size: int) -> Iterator[tuple[int, int]]:
        """The spans that may come next. None is so far on that the first gap could not be reached from it."""
        gap = _first_gap(covered)
        for start in range(max(gap, last - _LONGEST_JUMP), min(size, last + _LONGEST_JUMP + 1)):
            for end in range(start + 1, min(size, start + self.table.longest) + 1):
                if covered >> end - 1 & 1 or (start > gap and end - gap > _LONGEST_JUMP):
                    break
                yield start, end

    def log_prob(self, source: Phrase, target: Phrase) -> float:
        """Summed over all ways to cut the target into phrases, each from a random phrase of the source.

        The decoder itself reaches too few targets to score pairs. Any word may also come from the language model.
        """
        phrases = {target[start:end] for start, end in combinations(range(len(target) + 1), 2)}
        spans = (source[start:end] for start, end in self._spans(len(source)))
        tables, spread = list(filter(None, map(self._probabilities, spans))), defaultdict[Phrase, float](float)
        for table in tables:
            for phrase in phrases.intersection(table) if len(table) < len(phrases) else filter(table.get, phrases):
                spread[phrase] += table[phrase] / len(tables)
        totals = [0.0] + [-math.inf] * len(target)
        for end in range(1, len(target) + 1):
            alone = self._model.alone(target[end - 1]) or _UNKNOWN_WORD
            logs = [totals[end - 1] + math.log(_UNSEEN_SHARE) + alone]
            logs += [
                totals[start] + math.log((1 - _UNSEEN_SHARE) * share)
                for start in range(end)
                if (share := spread.get(target[start:end]))
            ]
            top = max(logs)
            totals[end] = top + math.log(sum(math.exp(log - top) for log in logs))
        return totals[-1]

    def _entries(self, source: Phrase) -> list[PhraseEntry]:
        return self.table.entries(source) or ([PhraseEntry(source, (0.0,) * 4)] if len(source) == 1 else [])

    def _target_probabilities(self, source: Phrase) -> dict[Phrase, float]:
        return {target: math.exp(logs[2]) for target, logs in self._entries(source)}


def _first_gap(covered: int) -> int:
    return (~covered & covered + 1).bit_length() - 1


def _outlooks(size: int, estimates: dict[tuple[int, int], float]) -> Callable[[int, int], float]:
    """The best that the words which are left can add, with the jump back to the first of them."""

    @cache
    def of_rest(covered: int) -> float:
        start, options = _first_gap(covered), []
        for end in range(start + 1, size + 1):
            if covered >> end - 1 & 1:
                break
            if (start, end) in estimates:
                options.append(estimates[start, end] + of_rest(covered | (1 << end) - (1 << start)))
        return max(options, default=0.0)

    return lambda covered, end: of_rest(covered) + _JUMP * max(0, end - _first_gap(covered))


def _best_paths(last: _Node, n: int) -> list[Derivation]:
    @cache
    def paths(node: _Node) -> list[Derivation]:
        if not node.arcs:
            return [Derivation(0.0, (), (0.0,) * len(FEATURES))]
        steps = ((arc.option.score + _FLUENCY * arc.fluency + _JUMP * arc.jump, arc) for arc in node.arcs)
        likeliest = heapq.nlargest(2 * n, steps, key=lambda step: step[0] + step[1].before.score)
        found: dict[Phrase, Derivation] = {}
        extended = [(path.score + gain, path, arc) for gain, arc in likeliest for path in paths(arc.before)]
        for score, path, (_, option, fluency, jump) in sorted(extended, key=itemgetter(0), reverse=True):
            if (words := path.words + option.words) not in found:
                features = tuple(map(add, path.features, (*option.features, fluency, jump)))
                found[words] = Derivation(score, words, features)
                if len(found) == n:
                    break
        return list(found.values())

    return paths(last)
