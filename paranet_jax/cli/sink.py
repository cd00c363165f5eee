"""Writing a job's records beside their rows, with warnings on standard error."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass
from typing import Any

from tqdm import tqdm

from paranet_jax.cli.inputs import Inputs
from paranet_jax.cli.layouts import PARAPHRASES, Kind, Layout
from paranet_jax.cli.records import Record
from paranet_jax.errors import ParaNetError
from paranet_jax.files.names import format_of
from paranet_jax.files.output import Output, open_output
from paranet_jax.files.table import Row
from paranet_jax.job import Job

# These say where the rows are. A resumed run checks the rows themselves.
_PLACES = ("input", "input_format", "header", "output", "overwrite", "resume")


@dataclass(frozen=True)
class Sink:
    output: Output
    layout: Layout
    rows: Iterator[Row]
    """Those that are still to do."""

    def write(self, results: Iterable[tuple[Record, Row]]) -> None:
        terminal = self.output.is_terminal()
        for index, (record, row) in enumerate(results, self.output.done):
            text, warnings = self.layout.render(row, record)
            with tqdm.external_write_mode() if terminal else nullcontext():
                self.output.write(row, (self.layout.between if index else "") + text)
            for warning in (*row.notes, *record["warnings"], *warnings):
                tell(f"line {row.line}: {warning}")

    def finish(self) -> None:
        self.output.finish()


@contextmanager
def open_sink(job: Job, texts: Inputs[Any], settings: Mapping[str, Any], kind: Kind = PARAPHRASES) -> Iterator[Sink]:
    if texts.come_from(job.output):
        raise ParaNetError(f"{job.output or 'Standard output'} is also the input; choose another output file")
    table = texts.table
    format = job.format or format_of(job.output, table.format)
    layout = kind.layout(format, job, texts)
    own = {key: value for key, value in asdict(job).items() if key not in _PLACES}
    shape = {"outputs": kind.key, "format": format, "columns": table.columns, "column": texts.chosen}
    # Through JSON, so that they compare equal to those that an earlier run stored.
    shaping = _flat(json.loads(json.dumps({**settings, **own, **shape}, default=_plain)))
    rows = iter(table.rows())
    with open_output(
        job.output,
        layout.header,
        rows,
        settings=shaping,
        digest=texts.digest,
        overwrite=job.overwrite,
        resume=job.resume,
    ) as output:
        for note in texts.notes:
            tell(note)
        for name, given in layout.names.items():
            if name != given:
                tell(f"the input has its own {name!r}, so the added one is {given!r}")
        if output.finished:
            tell(f"{job.output} is already complete")
        elif output.done:
            tell(f"resuming {job.output} after {output.done:,} inputs")
        yield Sink(output, layout, rows)


def _plain(value: Any) -> Any:
    return dict(value.items()) if hasattr(value, "items") else str(value)


def _flat(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def tell(message: str) -> None:
    # Only a terminal has a bar to clear and draw again.
    with tqdm.external_write_mode(sys.stderr) if sys.stderr.isatty() else nullcontext():
        print(f"paranet: {message}", file=sys.stderr)
