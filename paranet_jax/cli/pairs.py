"""The input of the commands that work on pairs of texts, and its options."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from paranet_jax.cli.inputs import Inputs
from paranet_jax.cli.options import add_output_arguments
from paranet_jax.errors import ParaNetError
from paranet_jax.files.pairs import PAIR_FORMATS, SIDES, PairTable, open_pairs, open_parallel
from paranet_jax.files.table import Row, Table
from paranet_jax.text.lines import checked

Pair = tuple[str, str]


def add_pair_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("texts", nargs="*", metavar="TEXT", help="two texts; with none, and no file, standard input")
    add = parser.add_argument_group("files").add_argument
    add_table_arguments(add, "a pair in each row of TSV, CSV or JSON Lines; given twice, as -a and -b")
    add("-a", metavar="FILE", help="the first texts, one on each line")
    add("-b", metavar="FILE", help="the second texts, in the same order")
    add_output_arguments(add)


def add_table_arguments(add: Callable[..., object], about_input: str) -> None:
    add("-i", "--input", dest="inputs", action="append", default=[], metavar="FILE", help=about_input)
    add("--input-format", choices=PAIR_FORMATS, help="default: by the input's name, else tsv")
    add("--columns", metavar="A,B", help="the two columns with the texts: names, or numbers from 1")
    add("--header", action=BooleanOptionalAction, help="whether the first row is one (default: only if it shows)")


def pair_table(name: str, options: Namespace) -> PairTable:
    return open_pairs(name, options.input_format or "", options.header, options.columns or "")


class Pairs(Inputs[Pair]):
    def __init__(self, options: Namespace) -> None:
        files = _files(options)
        if len(files) != 1 and (options.columns or options.input_format or options.header):
            raise ParaNetError("--columns, --header and --input-format apply only to a table; give one with -i")
        if len(files) == 1:
            pairs = pair_table(files[0], options)
        else:
            pairs = open_parallel(*files) if files else _given(options.texts)
        self._pairs, self.columns = pairs, pairs.columns

        def rows() -> Iterator[Row]:
            return (row._replace(notes=pairs.blanks(row) or row.notes) for row in pairs.table.rows())

        super().__init__(replace(pairs.table, rows=rows), files, [index + 1 for index in pairs.columns])
        self.notes += pairs.notes

    def text(self, row: Row) -> Pair:
        return self._pairs.texts(row)


def _files(options: Namespace) -> list[str]:
    sides = [name for name in (options.a, options.b) if name is not None]
    if sum(map(bool, (options.texts, options.inputs, sides))) > 1:
        raise ParaNetError("The pairs were given in several ways; choose one of TEXT, -i, or -a and -b")
    if len(sides) == 1:
        raise ParaNetError("-a and -b go together; give both, or a table of pairs with -i")
    if len(options.inputs) > 2:
        raise ParaNetError(f"-i was given {len(options.inputs)} times; give one table, or two files of lines")
    return [] if options.texts else sides or options.inputs or ["-"]


def _given(texts: Sequence[str]) -> PairTable:
    if len(texts) != 2:
        raise ParaNetError(f"A pair is two texts, not {len(texts)}; put each in quotes, or give a file with -i")
    row = Row(1, [checked(text, f"TEXT {number}") for number, text in enumerate(texts, 1)])
    return PairTable(Table("TEXT", "text", SIDES, lambda: [row], repeatable=True))
