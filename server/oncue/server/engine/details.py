"""What only some runs have. It is stored as JSON, shared between runs, and never changed in place."""

from collections.abc import Sequence
from functools import lru_cache
from sys import intern
from typing import Any, Final, TypedDict, cast

from msgspec import json

from oncue.server.definitions.model import EachDef


class Review(TypedDict, total=False):
    """Empty while the run awaits approval."""

    by: str
    at: int
    comment: str
    rejected: bool


class PartCounts(TypedDict, total=False):
    total: int
    variable: str
    at_once: int  # 0 is no limit
    stop_after: int
    # These are filled in when the run ends.
    completed: int
    failed: int
    cancelled: int


class Inputs(TypedDict, total=False):
    """What the job is given."""

    params: dict[str, str]
    script: str  # a one-off's, if it was edited
    args: str | list[str]
    value: str
    previous: str  # the watch's value at its last completed run
    inputs: dict[str, str]  # values from upstream results, by the path that names each
    attachments: list[str]
    headers: dict[str, str]  # of its event, for the file ONCUE_HEADERS
    dry_run: bool


class Lineage(TypedDict, total=False):
    """Where the run came from, and what may follow from it."""

    parent: int  # the run whose end made it, or that it retries
    job: int  # the run whose job started it
    upstream: list[int]  # the runs whose end started it, unless that is just its parent
    first: str  # the task that began its chain
    starters: list[str]  # the users who began its chains
    joined: list[int]  # the chains that it belongs to besides its own
    rounds: list[int]  # see `lineage`; absent if they go without saying
    watches: list[Sequence[Any]]  # the fields of a `Cause`, for each watch that led to it
    password: str  # the secret whose holder may wait for it
    as_of: int  # for a retry and what follows it: when the old run ended, which is when this counts in an `all`
    backfill: str  # the task whose backfill began its chain
    dated: int  # when its chain was begun with `--due`
    halted: str  # why nothing may follow it
    no_downstream: bool


class Placement(TypedDict, total=False):
    """Where and when it may run."""

    trigger_path: str
    pin: str  # the id of the only agent that may take it, unless that has been forgotten
    host: str  # the same, for a run that must never move to another agent
    hosts: list[str]  # with `each: {of: agents}`: the id of the agent for each item
    overlap: str  # "skip" or "replace", where that applies to each of those apart
    lease: int  # the length of its running lease, if what that was worked out from has changed since
    force: bool
    met: list[str]  # the tasks of `needs` that its own chain has completed
    approval: Review


class Division(TypedDict, total=False):
    """For a run with `each`, and for its parts."""

    parts: PartCounts
    earlier: list[int]  # the runs that it retries, whose completed parts it keeps
    part: int  # a part's position among the items


class Details(Inputs, Lineage, Placement, Division, total=False):
    title: str
    version: int  # counts edits, so that two people cannot overwrite each other
    unreachable: int  # the attempt whose agent's silence has been announced
    aborting: str  # why its agent was told to stop it


NO_DETAILS: Final[Details] = {}
# Runs with no more than this in details and command are limited by their number, and larger ones in bytes too.
SMALL_RUN_BYTES: Final = 256


def plan_parts(each: EachDef, total: int) -> PartCounts:
    at_once = -(-total * each.share // 100) if each.share else each.at_once  # a share rounds up
    return PartCounts(total=total, variable=each.variable, at_once=at_once, stop_after=each.stop_after)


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
