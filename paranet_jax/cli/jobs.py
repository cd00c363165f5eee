"""Running a command over its input: texts in, records out, warnings on standard error."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

from paranet_jax.cli.records import Record, as_block, as_json, as_line
from paranet_jax.errors import ParaNetError
from paranet_jax.job import Job
from paranet_jax.text.lines import checked, read_lines

Work = Callable[[Iterable[str]], Iterable[Record]]


def run_job(job: Job, arguments: Sequence[str], load: Callable[[], Work]) -> None:
    """The files are checked before `load` spends time on models."""
    texts = open_input(job, arguments)
    check_output(job)
    work = load()
    typed = not arguments and job.input in ("", "-") and sys.stdin.isatty()
    if typed:
        print("Type a sentence on each line. End with Ctrl-D.", file=sys.stderr)
    records = (record for text in texts for record in work([text])) if typed else work(texts)
    write(job, records, for_reading=typed or bool(arguments))


class _File:
    """Read through once when opened, so that a bad line fails at once and progress has a total."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._count = sum(1 for _ in self)

    def __iter__(self) -> Iterator[str]:
        return _lines_of(self._path)

    def __len__(self) -> int:
        return self._count


def _lines_of(path: Path) -> Iterator[str]:
    with path.open("rb") as stream:
        yield from read_lines(stream, str(path))


def open_input(job: Job, arguments: Sequence[str]) -> Iterable[str]:
    if arguments:
        return [checked(text, f"TEXT {number}") for number, text in enumerate(arguments, 1)]
    if job.input in ("", "-"):
        return read_lines(sys.stdin.buffer, "standard input")
    path = Path(job.input).expanduser()
    if not path.exists() or path.is_dir():
        raise ParaNetError(f"No such file: {job.input}; give a text file with one sentence on each line")
    return _File(path) if path.is_file() else _lines_of(path)


def check_output(job: Job) -> None:
    if job.output in ("", "-"):
        return
    path, source = Path(job.output).expanduser(), Path(job.input).expanduser()
    if path.is_dir() or not path.parent.is_dir():
        raise ParaNetError(f"Cannot write {job.output}; name a file in a folder that exists")
    if path.is_file() and source.is_file() and path.samefile(source):
        raise ParaNetError(f"{job.output} is also the input; choose another output file")
    if path.is_file() and path.stat().st_size and not job.overwrite:
        raise ParaNetError(f"{job.output} exists; choose another name, or add --overwrite (job.overwrite in a config)")


def write(job: Job, records: Iterable[Record], for_reading: bool) -> None:
    """Text for reading has one output on each line. Otherwise each input has one line, with tabs."""
    render = as_json if job.format == "jsonl" else as_block if for_reading or job.show_pivots else as_line
    spaced = render is as_block and (job.n > 1 or job.show_pivots)
    with _open_output(job.output) as output:
        for number, record in enumerate(records, 1):
            with tqdm.external_write_mode() if output.isatty() else nullcontext():
                print("\n" * (spaced and number > 1) + render(record), file=output, flush=True)
            for warning in record["warnings"]:
                tqdm.write(f"paranet: line {number}: {warning}", sys.stderr)


def _open_output(name: str) -> AbstractContextManager[TextIO]:
    if name not in ("", "-"):
        return Path(name).expanduser().open("w", encoding="utf-8", newline="\n")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    return nullcontext(sys.stdout)
