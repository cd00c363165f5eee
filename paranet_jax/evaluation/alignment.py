"""Word links against those that people made, in MultiMWA's format (Lan et al. 2021)."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from paranet_jax.errors import ParaNetError
from paranet_jax.evaluation.reports import Estimate, Strata, bootstrap
from paranet_jax.files.formats import open_lines, tab_rows
from paranet_jax.files.lines import Encoding
from paranet_jax.pivoting.routes import Routes
from paranet_jax.runtime.windows import progress_bar
from paranet_jax.similarity.alignment import evidence_for
from paranet_jax.similarity.pairs import TOO_LONG, fits, window_texts, windows
from paranet_jax.similarity.phrase_links import Evidence, links_in, phrase_links
from paranet_jax.text.words import tidy, words

Links = set[tuple[int, int]]

_ROW = "two texts, their sure links and any possible links, with tabs between"


class LinkedPair(NamedTuple):
    """The links count the tokens between spaces."""

    a: str
    b: str
    sure: Links
    possible: Links
    where: str

    def token_numbers(self) -> list[list[int]]:
        """For each text, the token that each of its words is in."""
        return [[n for n, token in enumerate(tidy(text).split()) for _ in words(token)] for text in (self.a, self.b)]

    def between_tokens(self, links: Iterable[tuple[int, int]]) -> Links:
        of_a, of_b = self.token_numbers()
        return {(of_a[i], of_b[j]) for i, j in links}


def read_links(name: str, encoding: Encoding = None) -> list[LinkedPair]:
    source, pairs = open_lines(name, encoding), []
    for line, cells, *_ in tab_rows(source, _ROW, quotes_are_text=True):
        if not "".join(cells).strip():
            continue
        if len(cells) < 3 or "".join(cells[4:]).strip() or not all(map(str.strip, cells[:2])):
            raise source.fault(line, f"is not {_ROW}")
        sizes, kinds = [len(text.split()) for text in cells[:2]], []
        for cell in (cells[2], "".join(cells[3:])):
            kinds.append(links := set[tuple[int, int]]())
            for link in cell.split():
                found = re.fullmatch(r"(\d{1,6})-(\d{1,6})", link)
                if not found or int(found[1]) >= sizes[0] or int(found[2]) >= sizes[1]:
                    raise source.fault(
                        line, f"has {link[:20]!r}, which links no two of its tokens; count them from 0, as in 0-2"
                    )
                links.add((int(found[1]), int(found[2])))
        pairs.append(LinkedPair(cells[0], cells[1], kinds[0], kinds[1], f"{source.name}, line {line}"))
    return pairs


def evidence_of(routes: Routes, pairs: Sequence[LinkedPair]) -> list[Evidence]:
    for pair in pairs:
        if not (fits(routes, pair.a) and fits(routes, pair.b)):
            raise ParaNetError(f"{pair.where}: a text {TOO_LONG}")
    found: list[Evidence] = []
    with progress_bar(len(pairs), "pair", True) as bar:
        for window in windows(min(256, window_texts(routes)), [(pair.a, pair.b) for pair in pairs]):
            found += evidence_for(routes, window)
            bar.update(len(window))
    return found


def compared(pairs: Sequence[LinkedPair], evidence: Sequence[Evidence]) -> dict[str, dict[str, Estimate]]:
    """By system. Eq. 8 links each word of b to the word of a that it attends to most."""
    systems = {
        "Eq. 8": [[(i, j) for j, i in enumerate(known.there.argmax(axis=0).tolist())] for known in evidence],
        "The default, one to one": [links_in(known.linked) for known in evidence],
        "With phrases": list(map(phrase_links, evidence)),
    }
    return {name: agreement(pairs, links) for name, links in systems.items()}


def agreement(pairs: Sequence[LinkedPair], links: Sequence[Iterable[tuple[int, int]]]) -> dict[str, Estimate]:
    """With the sure links of all pairs together. Only the error rate (Och and Ney 2003) allows the others."""
    given = [pair.between_tokens(found) for pair, found in zip(pairs, links, strict=True)]
    counts = np.array(
        [
            (len(own & pair.sure), len(own & (pair.sure | pair.possible)), len(own), len(pair.sure))
            for pair, own in zip(pairs, given, strict=True)
        ]
    )

    def figure(name: str, parts: Strata) -> float:
        right, allowed, found, wanted = counts[parts[0]].sum(axis=0).tolist()
        both = max(1, found + wanted)
        figures = {"Precision": right / max(1, found), "Recall": right / max(1, wanted), "F1": 2 * right / both}
        return (figures | {"AER": 1 - (right + allowed) / both})[name]

    return {
        name: bootstrap(partial(figure, name), [np.arange(len(pairs))]) for name in ("Precision", "Recall", "F1", "AER")
    }
