"""How good a system's paraphrases are, by reference paraphrases and by a judge."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from paranet_jax.errors import ParaNetError
from paranet_jax.evaluation.reports import Estimate, estimate
from paranet_jax.files.formats import open_lines, tab_rows
from paranet_jax.files.headers import is_label_name, named_pair
from paranet_jax.files.lines import Encoding, first_lines
from paranet_jax.files.text import table_kind
from paranet_jax.learned.candidates import CandidateDrawer
from paranet_jax.learned.reranker import Reranker
from paranet_jax.paranet import ParaNet
from paranet_jax.runtime.windows import evenly_spaced
from paranet_jax.text.metrics import REWORDED, bleu, ibleu, overlap

TRUSTED_SCORE = 0.8
ROUND_TRIP = "round trip"

Faithful = Callable[[Sequence[tuple[str, str]]], list[bool]]


class Example(NamedTuple):
    source: str
    references: list[str]


class SystemOutput(NamedTuple):
    text: str
    score: float | None = None


def read_examples(
    name: str, count: int | None, need_references: bool = True, encoding: Encoding = None
) -> list[Example]:
    """`source⇥reference⇥…` lines. With `count`, that many evenly spaced ones."""
    source, examples = open_lines(name, encoding), []
    expected = "a source, a tab and a reference" if need_references else "source sentences"
    # In plain text, a quotation that runs over several lines must not join them into a single cell.
    plain_text = not need_references and not any("\t" in line for line in source.preview())
    if table_kind(first_lines(source.preview())) not in ("", "tsv"):
        raise ParaNetError(f"{source.name} looks like CSV or JSON; give lines of {expected}")
    rows = tab_rows(source, expected, quotes_are_text=plain_text)
    names = rows[0].cells[:2] if len(rows) > 1 else []
    if len(names) == 2 and any(map(is_label_name, names)):
        raise source.fault(rows[0].line, f"names a column of labels; give lines of {expected}")
    has_header = bool(named_pair(names) or named_pair([name.rstrip("s_ 1") for name in names]))
    for row in rows[has_header:]:
        references = [cell for cell in row.cells[1:] if cell.strip()]
        if need_references and not (references and row.cells[0].strip()):
            raise source.fault(row.line, "is not a source and its references; put a tab between them")
        if not "".join(row.cells[:1]).strip():
            raise source.fault(row.line, "has no source; put it before the first tab")
        examples.append(Example(row.cells[0], references))
    return evenly_spaced(examples, count)


def measure(
    examples: Sequence[Example], outputs: Sequence[Sequence[SystemOutput]], faithful: Faithful | None
) -> list[dict[str, Any]]:
    """Each sentence's figures. A sentence with no output counts as unusable, with a BLEU of 0."""

    def trusted(ranked: Sequence[SystemOutput]) -> list[SystemOutput]:
        return [output for output in ranked if output.score is not None and output.score >= TRUSTED_SCORE]

    both = list(zip(examples, outputs, strict=True))
    pairs = [(example.source, output.text) for example, ranked in both for output in (*ranked[:1], *trusted(ranked))]
    verdicts = dict(zip(pairs, faithful(pairs), strict=True)) if faithful else {}
    rows = []
    for (source, references), ranked in both:
        text = ranked[0].text if ranked else ""
        row: dict[str, Any] = {"source": source, "output": text, "score": ranked[0].score if ranked else None}
        row |= {"bleu": bleu(text, references), "self_bleu": bleu(text, [source]), "trusted": len(trusted(ranked))}
        row["ibleu"] = ibleu(text, source, references)
        row["reworded"] = bool(ranked) and overlap(text, source) < REWORDED
        if faithful:
            row["faithful"] = bool(ranked) and verdicts[source, text]
            row["usable"] = row["faithful"] and row["reworded"]
            row["trusted_faithful"] = sum(verdicts[source, output.text] for output in trusted(ranked))
        rows.append(row)
    return rows


def summarise(systems: Mapping[str, Sequence[Mapping[str, Any]]]) -> dict[str, dict[str, Estimate | None]]:
    """Gains are paired, against the round trip that is best on that measure."""
    summary = {}
    for name, rows in systems.items():
        measures = [key for key in ("usable", "faithful", "reworded", "ibleu", "self_bleu") if key in rows[0]]
        figures = {key: estimate([row[key] for row in rows]) for key in measures}
        round_trips = [other for title, other in systems.items() if title.startswith(ROUND_TRIP)]
        if any(row["score"] is not None for row in rows):
            for key in [key for key in ("usable", "ibleu") if key in measures and round_trips]:
                best = max(round_trips, key=lambda other: sum(row[key] for row in other))
                figures[f"{key}_gain"] = estimate([float(a[key]) - b[key] for a, b in zip(rows, best, strict=True)])
            figures["has_trusted"] = estimate([row["trusted"] > 0 for row in rows])
            if "faithful" in measures:
                counts = [row["trusted"] for row in rows]
                figures["trusted_faithful"] = estimate([row["trusted_faithful"] for row in rows], counts)
        summary[name] = figures
    return summary


def measure_reranker(
    reranker: Reranker, examples: Sequence[Example], other: ParaNet | None = None
) -> list[dict[str, float]]:
    """Each sentence's iBLEU (Table 6). The first hypothesis is that of the K-best list, before any is dropped.

    The reranker also copies the source's case, so the first hypothesis is given with that alone too. Where the `other`
    paraphraser finds nothing, the source stands for its output.
    """
    net, sources, count = reranker.net, [example.source for example in examples], reranker.candidates
    searched, reordered = net.paraphrase(sources, count, raw=True), reranker.paraphrase(sources, 1)
    drawer, rows = CandidateDrawer(net, count), []
    for (source, references), raw, ordered in zip(examples, searched, reordered, strict=True):
        first, best = (ranked[0].text if ranked else "" for ranked in (raw, ordered))
        sentence = drawer.plain_sentence(source)
        recased = sentence.cased(first) if sentence else first
        texts = {"copy": source, "first": first, "recased": recased, "reranked": best}
        row = {name: ibleu(text, source, references) for name, text in texts.items()}
        rows.append(row | {"gain": row["reranked"] - row["first"]})
    for row, example, found in zip(rows, examples, other.paraphrase(sources, 1) if other else (), strict=False):
        row["compared"] = ibleu(found[0].text if found else example.source, example.source, example.references)
    return rows


def summarise_reranker(rows: Sequence[Mapping[str, float]]) -> dict[str, Estimate | None]:
    return {key: estimate([row[key] for row in rows]) for key in rows[0]}
