"""Prints text, tables, trees and JSON. Text from users and jobs cannot steer the terminal."""

import json
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import click

from oncue.client.views import plain

# Control characters, line separators, and those that reverse the direction of text.
_UNSAFE = [*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _UNSAFE}
_COLOURS = {
    word: colour
    for colour, words in {
        "green": ["completed", "online", "open", "enabled", "added", "resumed"],
        "red": ["failed", "lost", "aborted", "out of contact", "late", "deleted"],
        "yellow": ["held", "waiting", "paused", "disabled", "suspended", "draining", "cancelled", "changed", "missing"],
        "cyan": ["running"],
    }.items()
    for word in words
}
_WIDEST_CELL = 60

Tree = tuple[str, Sequence["Tree"]]


def shown_names(names: Sequence[tuple[str, str]]) -> list[str]:
    """Takes projects and names. A name gets its project in front where it would otherwise be listed twice."""
    projects = Counter(name for _, name in set(names))
    return [f"{project}/{name}" if projects[name] > 1 else name for project, name in names]


def harmless(text: object) -> str:
    """One line, with control characters spelled out."""
    return str(text).translate(_ESCAPES)


def coloured(text: str) -> str:
    word = text.rstrip()
    return click.style(word, fg=_COLOURS[word]) + text[len(word) :] if word in _COLOURS else text


def say(line: str) -> None:
    click.echo(harmless(line))


def note(text: str) -> None:
    """Says something beside the command's result, on standard error."""
    click.echo("\n".join(map(harmless, text.split("\n"))), err=True)


def print_json(value: Any) -> None:
    click.echo(json.dumps(plain(value), indent=2))


def report(value: Any, line: str, as_json: bool) -> None:
    """Prints the outcome of a change, in whichever form was asked for."""
    if as_json:
        print_json(value)
    else:
        say(line)


def write_bytes(pieces: Iterable[bytes], *, err: bool = False) -> None:
    stream = (sys.stderr if err else sys.stdout).buffer
    for piece in pieces:
        stream.write(piece)
        stream.flush()


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def with_reason(status: str, reason: str) -> str:
    """Joins the two without saying a word twice, as in "held: held until it is released"."""
    if reason.startswith(f"{status} "):
        return reason
    return f"{status} {reason}" if reason.startswith("by ") else f"{status}: {reason}" if reason else status


def cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M:%S %Z}"
    if isinstance(value, list):
        return ", ".join(map(cell, value))
    if isinstance(value, dict):
        return " ".join(f"{cell(key)}={cell(item)}" for key, item in value.items())
    return "" if value is None else harmless(value)


def print_table(headings: str, rows: Iterable[Sequence[object]], *, empty: str, err: bool = False) -> None:
    """Columns that are empty in every row are left out. Only the last is never cut short."""
    texts = [[cell(value) for value in row] for row in rows]
    if not texts:
        note(empty)
        return
    columns = [[heading, *cells] for heading, *cells in zip(headings.split(), *texts, strict=True) if any(cells)]
    for column in columns[:-1]:
        column[:] = [text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 1] + "…" for text in column]
        width = max(map(_width, column))
        column[:] = [text + " " * (width - _width(text)) for text in column]
    head, *lines = ("  ".join(map(coloured, row)).rstrip() for row in zip(*columns, strict=True))
    click.echo("\n".join([click.style(head, bold=True), *lines]), err=err)


def print_fields(fields: dict[str, object]) -> None:
    shown = {label: text for label, value in fields.items() if (text := cell(value))}
    width = max(map(len, shown))
    for label, text in shown.items():
        click.echo(f"{click.style(label.ljust(width), bold=True)}  {coloured(text)}")


def print_trees(trees: Sequence[Tree]) -> None:
    if trees:
        click.echo("\n".join(_tree_lines(trees, "")))


def _tree_lines(trees: Sequence[Tree], indent: str) -> Iterator[str]:
    for number, (label, children) in enumerate(trees, 1):
        last = number == len(trees)
        yield f"{indent}{'└─' if last else '├─'} {harmless(label)}"
        yield from _tree_lines(children, indent + ("   " if last else "│  "))


@contextmanager
def progress(text: str) -> Iterator[Any]:
    """Shows a spinner and the time spent, on a terminal only. Yields a function that changes the text."""
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        job = display.add_task(harmless(text), total=None)
        yield lambda text: display.update(job, description=harmless(text))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text if not unicodedata.combining(char))
