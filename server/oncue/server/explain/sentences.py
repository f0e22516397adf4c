"""Runs and decisions, each as one sentence."""

from typing import Any

from oncue.server.engine.statuses import HELD, READY, RUNNING, WORDS, how_it_ended
from oncue.server.schedules import show_time
from oncue.server.times import SECOND
from oncue.v1 import run_pb2

ORIGINS = {"manual": "by hand", "submit": "as a one-off", "backfill": "by a backfill"}
OUTCOMES = {"missed": "was missed", "merged": "made no new run"}
CHANGES = ("off", "enabled", "reset", "late", "undelivered")
# Two moments of a run that are closer than this are not told apart.
NOTICEABLE = 3 * SECOND


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def indented(sentences: list[str]) -> list[str]:
    return [f"  {sentence}" for sentence in sentences]


def printable(sentence: str) -> str:
    """Output and titles are quoted, and must not steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in sentence)


def standing(run: run_pb2.Run, timezone: str) -> str:
    name = f"Run {run.id}" + (f" of {run.task}" if run.task else "")
    if run.part_of:
        name += f", the part for {quoted(run.title)},"
    if run.status in (READY, HELD):
        return f"{name} is {run.reason}."
    if run.status == RUNNING:
        attempt = f" (attempt {run.attempt})" if run.attempt > 1 else ""
        since = show_time(run.started_at.ToMicroseconds(), timezone)
        doing = f"{name} has been running{_clause(' on agent ', run.agent)} since {since}{attempt}"
        return f"{doing}{_clause('; it is ', run.reason)}."
    attempts = f" after {run.attempt} attempts" if run.attempt > 1 else ""
    at = show_time(run.finished_at.ToMicroseconds(), timezone)
    if run.reason.startswith(f"{WORDS[run.status]} by "):
        by_whom, _, rest = run.reason.partition("; ")
        return f"{name} was {by_whom} at {at}{_clause('; ', rest)}."
    return f"{name} {how_it_ended(run.status)} at {at}{attempts}{_clause(': ', run.reason)}."


def origin(run: run_pb2.Run, timezone: str) -> str:
    if run.part_of:
        cause = f"as a part of run {run.part_of}"
    elif run.trigger == "retry" and run.parent_id not in (0, *run.upstream_ids):
        cause = f"as a retry of run {run.parent_id}"
    elif run.parent_id and not run.upstream_ids:
        cause = f"by the job of run {run.parent_id}"
    else:
        cause = ORIGINS.get(run.trigger, f'by the trigger "{run.trigger}"')
        # An `all` may fire long after that run ended, so the time that follows is not said to be its end.
        cause += f", following run {run.parent_id}," if run.parent_id else ""
    made, due = run.created_at.ToMicroseconds(), run.due_at.ToMicroseconds()
    said = f"It was made {cause} at {show_time(made, timezone)}"
    if abs(due - made) >= NOTICEABLE:
        said += f", for the due time {show_time(due, timezone)}"
    if run.HasField("finished_at") and run.attempt == 1 and run.started_at.ToMicroseconds() - made >= NOTICEABLE:
        said += (
            f", and started at {show_time(run.started_at.ToMicroseconds(), timezone)}{_clause(' on agent ', run.agent)}"
        )
    review = run.approval
    if review.by and not review.rejected:
        comment = _clause(": ", review.comment)
        return f"{said}. {review.by} approved it at {show_time(review.at.ToMicroseconds(), timezone)}{comment}."
    return f"{said}."


def decision(row: Any, timezone: str) -> str:
    _, _, trigger, kind, reason, count, first_at, last_at, _ = row
    first, last = show_time(first_at, timezone), show_time(last_at, timezone)
    if kind in CHANGES:
        named = reason.replace("the trigger", f"the trigger {quoted(trigger)}", 1)
        return f"At {last} {named}."
    who = f"the trigger {quoted(trigger)}" if trigger else "a request"
    outcome = OUTCOMES.get(kind, "made no run")
    if count == 1:
        return f"At {first} {who} {outcome}: {reason}."
    when = f"At {first}" if first == last else f"From {first} to {last}"
    return f"{when} {who} {outcome} {count:,} times: {reason}."


def quoted(name: str) -> str:
    return f'"{name}"'


def _clause(joint: str, text: str) -> str:
    return joint + text.rstrip(".") if text else ""
