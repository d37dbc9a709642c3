"""Files of case lines, read one line at a time."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from oarlock.check.cases.case import Case
from oarlock.check.cases.parser import MAX_LENGTH, ParseError, parse

# How `surrogateescape` marks a byte that is not UTF-8.
_BAD_BYTE = re.compile("[\udc80-\udcff]")
_BYTE_ORDER_MARK = "\ufeff"


class CaseLine(NamedTuple):
    file: str
    number: int
    text: str
    case: Case


class MalformedLine(NamedTuple):
    file: str
    number: int
    text: str
    column: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.number}:{self.column}: {self.message}"


def read_cases(path: str | os.PathLike[str]) -> Iterator[CaseLine | MalformedLine]:
    for number, text in read_lines(path):
        yield parse_line(os.fspath(path), number, text)


def read_lines(path: str | os.PathLike[str]) -> Iterator[tuple[int, str]]:
    """Each line with its number, less blank lines and comments.

    A line too long to parse is cut just past the limit, so no file can fill memory.
    """
    with open(path, encoding="utf-8", errors="surrogateescape") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LENGTH + 2), ""), 1):
            rest = line
            while len(rest) > MAX_LENGTH and not rest.endswith("\n"):
                rest = file.readline(MAX_LENGTH + 2)
            # Joined files have a mark at the start of each part.
            text = line.lstrip(_BYTE_ORDER_MARK).rstrip()
            if text and not text.lstrip().startswith("#"):
                yield number, text


def parse_line(file: str, number: int, text: str) -> CaseLine | MalformedLine:
    if not text.isascii() and (bad := _BAD_BYTE.search(text)):
        readable = _BAD_BYTE.sub("\ufffd", text)
        return MalformedLine(file, number, readable, bad.start() + 1, "the line is not UTF-8")
    try:
        return CaseLine(file, number, text, parse(text))
    except ParseError as error:
        return MalformedLine(file, number, text, error.column, error.message)
