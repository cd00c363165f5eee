"""From texts to their paraphrases. Every method takes the same three steps: propose, check, choose."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from itertools import chain, islice, starmap, tee, zip_longest
from operator import length_hint
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, runtime_checkable

from paranet_jax.config import Sampling
from paranet_jax.errors import ParaNetError, require_items
from paranet_jax.paraphrasing.results import Choice, Paraphrases, assemble
from paranet_jax.paraphrasing.workers import in_workers
from paranet_jax.pivoting.pivots import Pivot
from paranet_jax.runtime.devices import STREAMS, side_by_side
from paranet_jax.runtime.windows import chunks, each_text, in_windows, progress_bar
from paranet_jax.text.labelled import Span, checked_spans, is_span, marked
from paranet_jax.text.paragraphs import rewrapped, unwrapped
from paranet_jax.text.passages import Passage, PassageReader
from paranet_jax.text.sentences import Sentence

Proposed = TypeVar("Proposed")
Checked = TypeVar("Checked")

_FEWEST_TO_DIVIDE = 16
_FEWEST_FOR_A_WORKER = 256


class Wanted(NamedTuple):
    """What the caller of `paraphrase` asks for."""

    n: int
    diversity: float
    min_score: float
    sampling: Sampling | None
    reorder: bool = False


class Proposal(NamedTuple, Generic[Proposed]):
    pivots: Sequence[Pivot]
    candidates: Sequence[Proposed]


class Method(Protocol[Proposed, Checked]):
    """A way to paraphrase sentences, such as `RewriteMethod` and `PivotMethod`."""

    @property
    def reader(self) -> PassageReader:
        """It cuts a text into sentences, and says what is protected."""

    @property
    def window(self) -> int:
        """How many sentences it works on at a time."""

    @property
    def streams(self) -> int:
        """Into how many shares those are divided. While one is checked in Python, the device works on another."""

    def propose(self, sentences: Sequence[Sentence]) -> dict[Sentence, Proposal[Proposed]]:
        """Search for candidates."""

    def check(self, proposals: Mapping[Sentence, Proposal[Proposed]]) -> dict[Sentence, list[Checked]]:
        """Reject those that break a guarantee or are too unsafe, and rate the rest."""

    def choose(self, sentence: Sentence, checked: Sequence[Checked]) -> list[Choice]:
        """The sentence's paraphrases, best first."""


@runtime_checkable
class Portable(Protocol):
    """A method that pickles once it is without its models."""

    @property
    def workers(self) -> int:
        """How many processes it may run in."""

    @property
    def models(self) -> Any: ...

    def with_models(self, models: Any) -> Any: ...


def paraphrase_texts(method: Method[Any, Any], texts: Iterable[str], n: int, progress: bool) -> Iterator[Paraphrases]:
    """Each text is cut into sentences, and `assemble` puts it together again."""
    if isinstance(method, Portable) and method.workers:
        return _on_several_cores(method, texts, n, progress)
    return _here(method, texts, n, progress)


def _here(method: Method[Any, Any], texts: Iterable[str], n: int, progress: bool) -> Iterator[Paraphrases]:
    return in_windows(
        texts, method.window, method.reader.read, lambda read: enumerate(_of_passages(method, read, n)), progress
    )


def _on_several_cores(method: Any, texts: Iterable[str], n: int, progress: bool) -> Iterator[Paraphrases]:
    total, rest = 0 if isinstance(texts, str) else length_hint(texts), each_text(texts, "texts")
    if len(first := list(islice(rest, 2 * _FEWEST_FOR_A_WORKER))) < 2 * _FEWEST_FOR_A_WORKER:
        yield from _here(method, first, n, progress)
        return
    size = max(_FEWEST_FOR_A_WORKER, min(method.window // STREAMS, -(-total // method.workers) or method.window))
    rest, work = chain(first, rest), partial(_in_worker, method.with_models(None), n)
    with progress_bar(total or None, "line", progress) as bar:
        for result in in_workers(work, method.models, iter(lambda: list(islice(rest, size)), []), method.workers):
            bar.update()
            yield result


def _in_worker(method: Any, n: int, models: Any, texts: Sequence[str]) -> list[Paraphrases]:
    return list(_of_passages(method.with_models(models), list(map(method.reader.read, texts)), n))


def _of_passages(method: Method[Any, Any], passages: Sequence[Passage], n: int) -> Iterator[Paraphrases]:
    def run(share: Sequence[Sentence]) -> Iterator[tuple[Sentence, Sequence[Pivot], list[Choice]]]:
        proposals = method.propose(share)
        for sentence, checked in method.check(proposals).items():
            yield sentence, proposals[sentence].pivots, method.choose(sentence, checked)

    sentences = dict.fromkeys(part.sentence for passage in passages for part in passage.parts if part.sentence)
    pivots, choices = {}, {}
    for window in chunks(sorted(sentences, key=lambda sentence: len(sentence.shown)), method.window):
        streams = method.streams if len(window) >= _FEWEST_TO_DIVIDE else 1
        for sentence, used, chosen in side_by_side([run(window[i::streams]) for i in range(streams)]):
            pivots[sentence], choices[sentence] = used, chosen
    return (assemble(method.reader, passage, pivots, choices, n) for passage in passages)


def whole_paragraphs(
    paraphrase: Callable[[Iterable[str]], Iterator[Paraphrases]], texts: Iterable[str]
) -> Iterator[Paraphrases]:
    """For hard-wrapped texts."""
    sources, ahead = tee(each_text(texts, "texts"))
    for result, source in zip(paraphrase(map(unwrapped, ahead)), sources, strict=True):
        result[:] = [replace(found, text=rewrapped(found.text, source)) for found in result]
        yield result.of(source)


def following_spans(
    paraphrase: Callable[[Iterable[str]], Iterator[Paraphrases]], texts: Iterable[str], spans: Iterable[Any]
) -> Iterator[Paraphrases]:
    """`spans` has a list for each text. For a lone string, it may be that list."""
    require_items("spans", spans, "a list of (start, end, label) for each text")
    if isinstance(texts, str) and all(map(is_span, spans := list(spans))):
        spans = [spans]
    if (
        isinstance(texts, Sized)
        and isinstance(spans, Sized)
        and not isinstance(texts, str)
        and len(texts) != len(spans)
    ):
        raise ParaNetError(f"There are {len(texts)} texts but spans for {len(spans)}; give a list for each text")

    def checked() -> Iterator[tuple[str, list[Span]]]:
        missing = object()
        for index, (text, given) in enumerate(zip_longest(each_text(texts, "texts"), spans, fillvalue=missing)):
            if not isinstance(text, str) or given is missing:
                raise ParaNetError(f"Either texts or spans ends after {index}; give a list of spans for each text")
            yield text, checked_spans(text, given, f"spans[{index}]")

    sources, ahead = tee(list(checked()) if isinstance(texts, Sized) else checked())
    return (result.of(*source) for result, source in zip(paraphrase(starmap(marked, ahead)), sources, strict=True))
