"""A text file as pieces of whole lines, and the rows of a JSON Lines file."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, TextIO

from hir.errors import InputError
from hir.tables.block import Block, records_table

PIECE = 1 << 23  # characters read at a time


@dataclass(frozen=True)
class Piece:
    """Whole lines of a file."""

    text: str
    line: int
    """The number of the first."""

    def line_at(self, offset: int) -> int:
        return self.line + self.text.count("\n", 0, offset)


def read_pieces(stream: TextIO, origin: str, encoding: str) -> Iterator[Piece]:
    """The stream must keep undecodable bytes as surrogates, so that their line can be named."""
    line = 1
    while text := stream.read(PIECE) + stream.readline():
        piece = Piece(text.removeprefix("\ufeff").replace("\n\ufeff", "\n"), line)  # files get joined
        try:
            piece.text.encode()
        except UnicodeEncodeError as error:
            raise InputError(
                f"{origin}, line {piece.line_at(error.start)}: the text is not {encoding.upper()}; name its"
                " encoding, such as cp1252, latin-1 or utf-16, with --encoding (for a side file, in --config)"
            ) from None
        yield piece
        line = piece.line_at(len(text))


def read_json_lines(pieces: Iterator[Piece], origin: str) -> Iterator[Block]:
    header: dict[str, None] = {}
    for piece in pieces:
        lines = {
            number: line for number, line in enumerate(piece.text.split("\n"), piece.line) if line.strip()
        }
        records = [_record(line, origin, number) for number, line in lines.items()]
        header |= dict.fromkeys(chain.from_iterable(records))
        table = records_table(records, header)
        yield Block(table, origin, list(header), [f"line {number}" for number in lines].__getitem__)


def _record(line: str, origin: str, number: int) -> dict[str, Any]:
    try:
        record = json.loads(line)  # unlike faster parsers, it keeps every digit of a long integer
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise InputError(f"{origin}, line {number}: JSON Lines needs one whole JSON object on each line")
    return record
