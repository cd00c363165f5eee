"""Sentences with a tag for each token: CoNLL's columns, and the three files of a SNIPS folder."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby, islice, zip_longest
from pathlib import Path
from typing import BinaryIO, NamedTuple

from paranet_jax.errors import ParaNetError
from paranet_jax.files.labelled.examples import Addition, Additions, DataSet, Example, write_texts
from paranet_jax.files.labelled.tags import TAG, BadTags, Scheme
from paranet_jax.files.labelled.tokens import Style, Tokenised
from paranet_jax.files.output import refuse_existing
from paranet_jax.limits import SENTENCE_TOKENS
from paranet_jax.remote import local, require_local
from paranet_jax.storage import drafted

TOKENS, TAGS, LABELS = "seq.in", "seq.out", "label"
_JUDGED_SENTENCES = 200
_COMMENT = re.compile(r"#(?: |\S*$)")
_FIELD = re.compile(r"[^ \t]+")


class _Sentence(NamedTuple):
    line: int
    tokens: list[str]
    tags: list[str]
    label: str
    lines: Sequence[str]
    """As they were read."""


class _Tagged(DataSet):
    def __init__(self, name: str, encoding: str) -> None:
        super().__init__(name, encoding)
        self._scheme = Scheme(sentence.tags for sentence in self._sentences())
        self._style = Style(sentence.tokens for sentence in self._sentences())

    @abstractmethod
    def _sentences(self) -> Iterator[_Sentence]: ...

    def _where(self, sentence: _Sentence, token: int) -> str:
        return f"{self.name}, line {sentence.line}"

    def examples(self) -> Iterator[Example]:
        for sentence in filter(lambda sentence: sentence.tokens or sentence.tags, self._sentences()):
            example = Example(self._where(sentence, 0), sentence.line, " ".join(sentence.tokens), sentence.label)
            try:
                if len(sentence.tokens) != len(sentence.tags):
                    raise BadTags(0, f"it has {len(sentence.tokens)} tokens but {len(sentence.tags)} tags")
                read = Tokenised(sentence.tokens, self._scheme.runs(sentence.tags), self._style)
                yield example._replace(text=read.text).with_spans(read.spans)
            except BadTags as fault:
                yield example._replace(fault=f"{self._where(sentence, fault.token)}: {fault}")

    def _grown(self, additions: Additions) -> Iterator[tuple[_Sentence, list[tuple[list[str], list[str]]]]]:
        """Each sentence, with the tokens and tags of its new ones."""
        for sentence in self._sentences():
            new = next(additions) if sentence.tokens or sentence.tags else ()
            yield sentence, [self._tagged(sentence, addition) for addition in new]

    def _tagged(self, sentence: _Sentence, addition: Addition) -> tuple[list[str], list[str]]:
        read = Tokenised(sentence.tokens, self._scheme.runs(sentence.tags), self._style)
        tokens, runs = read.reworded(addition.text, addition.offsets)
        return tokens, self._scheme.tags(runs, len(tokens))


def is_token_line(line: str) -> bool:
    fields = _FIELD.findall(line[:1000])
    return len(fields) > 1 and bool(TAG.fullmatch(fields[-1]))


def _is_note(line: str) -> bool:
    return (
        not line.strip(" \t")
        or line.startswith("-DOCSTART-")
        or (bool(_COMMENT.match(line)) and not is_token_line(line))
    )


def _fields(line: str) -> list[str]:
    """With tabs between them, a token may hold a space."""
    line = line.strip(" \t")
    return [field.strip(" ") for field in line.split("\t")] if "\t" in line else _FIELD.findall(line)


class Conll(_Tagged):
    """The token is in the first column, or after its number, and its tag is in the last."""

    suffixes = (".tsv",)

    def __init__(self, name: str, encoding: str) -> None:
        self.name, self.encoding, self._numbered = name, encoding, False
        start = list(islice(filter(lambda sentence: sentence.tokens, self._sentences()), _JUDGED_SENTENCES))
        if 2 * sum(bool(TAG.fullmatch(sentence.tags[0])) for sentence in start) < len(start):
            raise ParaNetError(f"{name} has no tags such as O and B-city in its last column, so it cannot be augmented")
        self._numbered = all(one.tokens[0] == "1" and len(_fields(one.lines[0])) > 2 for one in start)
        super().__init__(name, encoding)

    def _sentences(self) -> Iterator[_Sentence]:
        """Empty lines and comments come as sentences that have no tokens."""
        source = self._source()
        for is_note, group in groupby(enumerate(source.lines(), 1), lambda numbered: _is_note(numbered[1])):
            if is_note:
                yield from (_Sentence(number, [], [], "", [line]) for number, line in group)
                continue
            numbers, lines = zip(*islice(group, SENTENCE_TOKENS + 1), strict=True)
            if len(lines) > SENTENCE_TOKENS:
                raise source.fault(numbers[-1], f"is past the limit of {SENTENCE_TOKENS:,} tokens; add empty lines")
            rows = list(map(_fields, lines))
            tokens = [row[self._numbered and len(row) > 2] or "_" for row in rows]
            yield _Sentence(numbers[0], tokens, [row[-1] if row[1:] else "(none)" for row in rows], "", lines)

    def _where(self, sentence: _Sentence, token: int) -> str:
        return f"{self.name}, line {sentence.line + token}"

    def write(self, stream: BinaryIO, name: str, additions: Additions, grows: bool) -> None:
        for sentence, new in self._grown(additions):
            write_texts(stream, (f"{line}\n" for line in sentence.lines))
            gap = "\t" if "\t" in sentence.lines[0].strip(" \t") else " "
            # Parts of speech and the like are not known for new words.
            unknown = ["_"] * (len(_fields(sentence.lines[0])) - 2 - self._numbered)
            for tokens, tags in new:
                numbered = enumerate(zip(tokens, tags, strict=True), 1)
                rows = ([*[str(number)] * self._numbered, token, *unknown, tag] for number, (token, tag) in numbered)
                write_texts(stream, ["\n", *(gap.join(row) + "\n" for row in rows)])


class Snips(_Tagged):
    """It is named by its folder, or by its file of tokens. The other two differ from that in their endings."""

    def __init__(self, name: str, encoding: str) -> None:
        if (folder := local(name)).is_dir():
            if len(found := sorted(folder.glob(f"*{TOKENS}"))) != 1:
                raise ParaNetError(
                    f"{name} has {len(found)} files named {TOKENS}; give a SNIPS folder, or name one file"
                )
            name = str(Path(name) / found[0].name)
        if not name.endswith(TOKENS):
            raise ParaNetError(f"{name} is not a SNIPS folder; give one that has {TOKENS} and {TAGS}")
        self.has_labels = local(_beside(name, LABELS)).is_file()
        self._endings = (TOKENS, TAGS, LABELS)[: 2 + self.has_labels]
        super().__init__(name, encoding)

    def _sentences(self) -> Iterator[_Sentence]:
        files = [self._source(_beside(self.name, ending)) for ending in self._endings]
        for number, lines in enumerate(zip_longest(*(file.lines() for file in files)), 1):
            if None not in lines:
                yield _Sentence(number, _FIELD.findall(lines[0]), lines[1].split(), "".join(lines[2:]).strip(), lines)
            elif "".join(filter(None, lines)).strip():
                raise files[lines.index(None)].fault(number, "is missing, though the other files have one; mend them")

    def output_file(self, name: str, resume: bool, overwrite: bool) -> str:
        if not name or name == "-":
            raise ParaNetError("A SNIPS data set is several files; name a folder for them with -o")
        require_local(name, "A SNIPS output")
        if not name.endswith(TOKENS):
            Path(name).expanduser().mkdir(exist_ok=True)
            name = str(Path(name) / Path(self.name).name)
        there = {ending: Path(_beside(name, ending)).expanduser().exists() for ending in (TOKENS, TAGS, LABELS)}
        if any(there.values()) and not (resume or overwrite):
            refuse_existing(_beside(name, next(filter(there.get, there))))
        if there[LABELS] and not self.has_labels:
            raise ParaNetError(f"{_beside(name, LABELS)} would not fit the new files; remove it")
        if resume and there[TOKENS] and not all(map(there.get, self._endings)):
            raise ParaNetError(f"Cannot resume {name}: a file beside it is missing; start again with --overwrite")
        return name

    def write(self, stream: BinaryIO, name: str, additions: Additions, grows: bool) -> None:
        with ExitStack() as stack:
            others = (drafted(Path(_beside(name, ending)).expanduser()) for ending in self._endings[1:])
            streams = [stream, *map(stack.enter_context, others)]
            for sentence, new in self._grown(additions):
                rows = [sentence.lines, *([" ".join(tokens), " ".join(tags), sentence.label] for tokens, tags in new)]
                for index, file in enumerate(streams):
                    write_texts(file, (f"{row[index]}\n" for row in rows))


def _beside(name: str, ending: str) -> str:
    return name.removesuffix(TOKENS) + ending
