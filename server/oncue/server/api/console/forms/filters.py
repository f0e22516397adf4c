"""A list of filters as text, one on each line: `temp above 90`, or `owner empty true or due older_than 1d`."""

import re
from collections.abc import Iterator
from typing import Any

from oncue.taskfile.forms import key_of
from oncue.v1.dataset_pb2 import Filter

TESTS = tuple(key_of(field) for field in Filter.DESCRIPTOR.fields if field.name not in ("column", "any", "all"))
HINT = (
    " One on each line, as a column, a test and a value: `temp above 90` `state in new,open`"
    ' `owner is "Ann Lee" or owner empty true`. The tests are ' + ", ".join(TESTS) + "."
)
WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|((?:,\s*|\S)+)""")
# What someone used to SQL or YAML would not mean as text. In quotes it is text.
DOUBTFUL = re.compile(r"""["'“‘[(]|null$""", re.IGNORECASE)  # noqa: RUF001


def as_text(filters: list[dict[str, Any]]) -> str:
    """Some filters cannot be written so. They show by not reading back the same."""
    return "\n".join(" or ".join(map(_one_as_text, each.get("any") or [each])) for each in filters)


def _one_as_text(data: dict[str, Any]) -> str:
    words = [data.get("column", ""), *(word for test in TESTS if test in data for word in (test, data[test]))]
    words = [",".join(word) if isinstance(word, list) else word for word in words]
    return " ".join(
        word if re.fullmatch(r"\S*[^\s,]", word) and not DOUBTFUL.match(word) else f'"{word}"' for word in words
    )


def as_data(text: str) -> list[dict[str, Any]]:
    """Raises ValueError."""
    lines = (_alternatives(line) for line in text.split("\n") if line.strip())
    return [found[0] if len(found) == 1 else {"any": found} for found in lines]


def _words(line: str) -> Iterator[str]:
    for double, single, bare in WORD.findall(line):
        if bare.lower() == "null":
            raise ValueError("cannot compare with null; use `empty true` or `empty false`, or put the text in quotes")
        if DOUBTFUL.match(bare):
            raise ValueError(f"{bare[:40]} is unclear; write a list as `a,b`, and other text in plain double quotes")
        yield double or single or bare


def _alternatives(line: str) -> list[dict[str, Any]]:
    words = _words(line)
    found: list[dict[str, Any]] = [{"column": next(words)}]
    for word in words:
        if (test := word.lower()) == "or":
            found.append({"column": next(words, "")})
        elif test not in TESTS:
            raise ValueError(f'"{word[:40]}" is not one of {", ".join(TESTS)}; put a value with spaces in "quotes"')
        elif test in found[-1] or (value := next(words, None)) is None:
            raise ValueError(f'"{line[:60]}" needs one value for {test}')
        else:
            found[-1][test] = [item.strip() for item in value.split(",") if item.strip()] if test == "in" else value
    if any(len(each) == 1 for each in found):
        raise ValueError(f'"{line[:60]}" needs a column, a test and a value, as in `temp above 90`')
    return found
