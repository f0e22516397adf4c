"""What only some runs have. It is stored as JSON, shared between runs, and never changed in place."""

from collections.abc import Sequence
from functools import lru_cache
from sys import intern
from typing import Any, Final, TypedDict, cast

from msgspec import json


class Inputs(TypedDict, total=False):
    """What the job is given."""

    params: dict[str, str]
    script: str  # a one-off's, if it was edited
    args: str | list[str]
    value: str
    previous: str  # the watch's value at its last completed run
    attachments: list[str]
    headers: dict[str, str]  # of its event, for the file ONCUE_HEADERS
    dry_run: bool


class Lineage(TypedDict, total=False):
    """Where the run came from, and what may follow from it."""

    parent: int
    watches: list[Sequence[Any]]  # the fields of a `Cause`, for each watch that led to it
    password: str  # the secret whose holder may wait for it
    as_of: int  # when it counts as ending in an `all`, down the chain of a retry
    backfill: str  # the task whose backfill waits for it; empty down the chain of a retry, for which none waits
    no_downstream: bool


class Placement(TypedDict, total=False):
    """Where and when it may run."""

    trigger_path: str
    pin: str  # the id of the only agent that may take it, unless that has been forgotten
    host: str  # the same, for a run that must never move to another agent
    lease: int  # the length of its running lease, if the definitions have changed since
    force: bool


class Details(Inputs, Lineage, Placement, total=False):
    title: str
    version: int  # counts edits, so that two people cannot overwrite each other
    aborting: str  # why its agent was told to stop it


NO_DETAILS: Final[Details] = {}
# Runs with no more than this in details and command are limited by their number, and larger ones in bytes too.
SMALL_RUN_BYTES: Final = 256


def to_json(value: object) -> str:
    """Nothing is stored for an empty value."""
    text = json.encode(value).decode() if value else ""
    return "" if text == "{}" else text


def from_json(text: str) -> Any:
    return json.decode(text) if text else {}


def shared_details(text: str) -> tuple[Details, str]:
    """One copy for runs with equal details, and one of each key for the rest: a million may be waiting."""
    return _parse(text) if len(text) > SMALL_RUN_BYTES * 4 else _parse_once(text)


def _parse(text: str) -> tuple[Details, str]:
    return cast(Details, {intern(key): value for key, value in from_json(text).items()}), text


_parse_once = lru_cache(4096)(_parse)
