"""What was typed into a form, and what is wrong with it."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from oncue.server.api.http import web
from oncue.server.errors import Invalid, Refusal, Unauthenticated
from oncue.taskfile import TaskFileError

T = TypeVar("T")


class Form:
    def __init__(self, pairs: Iterable[tuple[str, str]] = ()) -> None:
        # Browsers send every line break as CRLF, which a shell script cannot take.
        self.pairs = [(name, text.replace("\r\n", "\n")) for name, text in pairs]
        self.values = dict(self.pairs)
        self.errors: dict[str, str] = {}  # by field
        self.faults: list[str] = []  # of the form as a whole
        self.status = 200

    def __getitem__(self, name: str) -> str:
        return self.values.get(name, "")

    def text(self, name: str) -> str:
        return self[name].strip()

    def required(self, name: str) -> str:
        if not self.text(name):
            self.errors[name] = "this is needed"
        return self.text(name)

    def each(self, name: str) -> list[str]:
        return [text for field, text in self.pairs if field == name]

    def under(self, prefix: str) -> dict[str, str]:
        return {name.removeprefix(prefix): text for name, text in self.values.items() if name.startswith(prefix)}

    def read(self, name: str, parse: Callable[[str], T]) -> T | None:
        """None if the field is empty or wrong."""
        try:
            return parse(self.text(name)) if self.text(name) else None
        except ValueError as error:
            self.errors[name] = str(error)
            return None

    def check(self) -> None:
        """Leaves the enclosing `attempt` if a field is wrong."""
        if self.errors or self.faults:
            raise Invalid("")

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Keeps a refusal, so that the form can be shown again with it."""
        try:
            yield
        except Unauthenticated:
            raise
        except TaskFileError as error:
            self.status = 400
            self.faults += error.errors
        except Refusal as refusal:
            self.status = web.status_of(refusal)
            about = re.search(r"\bparameter (\w+): (.*)", str(refusal))
            if about and f"param.{about[1]}" in self.values:
                self.errors[f"param.{about[1]}"] = about[2]
            else:
                self.faults += filter(None, [str(refusal)])


def number(text: str, what: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise Invalid(f'"{text[:40]}" is not {what}')
    return int(text)
