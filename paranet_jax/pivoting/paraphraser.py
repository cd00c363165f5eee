"""The calls for paraphrasing, which ParaNet and ParaStat share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from paranet_jax.errors import require_count
from paranet_jax.job import DIVERSITY, MAX_BEAM, MIN_SCORE, Sampling, check_choices
from paranet_jax.pivoting.paraphrases import Paraphrases
from paranet_jax.text.passage import Reader
from paranet_jax.text.spans import Keep


class Wanted(NamedTuple):
    n: int
    diversity: float
    min_score: float
    sampling: Sampling | None


class Paraphraser(ABC):
    def paraphrase(
        self,
        texts: Iterable[str],
        n: int = 3,
        *,
        diversity: float = DIVERSITY,
        min_score: float = MIN_SCORE,
        keep: Keep | Iterable[Keep] = (),
        avoid: str | Iterable[str] = (),
        raw: bool = False,
        sampling: Sampling | None = None,
        progress: bool = True,
    ) -> list[Paraphrases]:
        """Up to `n` paraphrases of each text, best first, none of them scored below `min_score`.

        `diversity` runs from 0, the safest rewording, to 1, the most. Numbers, markup and `keep` (texts or
        compiled patterns) come back unchanged, and no paraphrase has a word of `avoid`. `raw` gives the
        mixture's own n-best list instead, with none of this. A result's `warnings` say why it is short.
        """
        choices: dict[str, Any] = {"diversity": diversity, "min_score": min_score, "keep": keep, "avoid": avoid}
        return list(self.iter_paraphrase(texts, n, **choices, raw=raw, sampling=sampling, progress=progress))

    def iter_paraphrase(
        self,
        texts: Iterable[str],
        n: int = 3,
        *,
        diversity: float = DIVERSITY,
        min_score: float = MIN_SCORE,
        keep: Keep | Iterable[Keep] = (),
        avoid: str | Iterable[str] = (),
        raw: bool = False,
        sampling: Sampling | None = None,
        progress: bool = True,
    ) -> Iterator[Paraphrases]:
        """`paraphrase` for inputs of any size: texts are read, and results given, a window at a time."""
        require_count("n", n, MAX_BEAM)
        reader, wanted = self._reader(keep, avoid), Wanted(n, diversity, min_score, sampling)
        check_choices(diversity, min_score, raw, bool(reader.keep or reader.avoid))
        return self._iter_raw(texts, wanted, progress) if raw else self._iter_selected(texts, reader, wanted, progress)

    @abstractmethod
    def _reader(self, keep: Keep | Iterable[Keep], avoid: str | Iterable[str]) -> Reader: ...

    @abstractmethod
    def _iter_raw(self, texts: Iterable[str], wanted: Wanted, progress: bool) -> Iterator[Paraphrases]: ...

    @abstractmethod
    def _iter_selected(
        self, texts: Iterable[str], reader: Reader, wanted: Wanted, progress: bool
    ) -> Iterator[Paraphrases]: ...
