"""Calls that make runs. Each sends a key, so that it is safe to repeat; give your own to make your repeats safe too."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypedDict, Unpack

from oncue.client.calls.base import (
    Base,
    Params,
    Seconds,
    When,
    date_time,
    duration,
    id_list,
    param_texts,
    timestamp,
    words,
)
from oncue.client.errors import InvalidError
from oncue.client.keys import add_key
from oncue.client.results import Fired, ManyRuns, Run
from oncue.v1 import run_service_pb2 as pb
from oncue.v1.event_service_pb2 import FireRequest
from oncue.v1.schedule_pb2 import Schedule

_MAX_RUNS_A_CALL = 10_000
_MAX_BYTES_A_CALL = 2 << 20
_REMEMBERED_PASSWORDS = 100_000


class SubmitOptions(TypedDict, total=False):
    script: str | None
    args: str | list[str] | None
    call: str | None
    params: Params | None
    queue: str | None
    project: str | None
    priority: int | None
    title: str | None
    hold: bool
    at: When | None
    trigger_path: str | None
    agents: Mapping[str, str | Sequence[str]] | None  # labels, each with the value or values that will do
    each_agent: bool
    at_once: int | str | None  # a number, or a share such as "25%"
    stop_after_failures: int | None


class StartingCalls(Base):
    async def run(
        self,
        task: str,
        *,
        params: Params | None = None,
        due: datetime | None = None,
        downstream: bool = True,
        force: bool = False,
        dry_run: bool = False,
        at: When | None = None,
        priority: int | None = None,
        hold: bool = False,
        key: str | None = None,
    ) -> Run:
        """Run a task now, or `at`. Raises RefusedError if it is disabled or its `needs` do not hold, unless `force`."""
        request = pb.RunTaskRequest(
            task=task, params=param_texts(params), at=date_time(at), priority=priority, hold=hold
        )
        if due or force or dry_run or not downstream:
            request.MergeFrom(
                pb.RunTaskRequest(due_at=timestamp(due), no_downstream=not downstream, force=force, dry_run=dry_run)
            )
        add_key(request, key)
        return Run(await self._sender.send("run_task", request))

    async def run_many(
        self,
        task: str,
        params: Iterable[Params | None],
        *,
        at: When | None = None,
        priority: int | None = None,
        hold: bool = False,
        key: str | None = None,
    ) -> ManyRuns:
        """Run a task once for each set of parameters. Every 10,000 runs, or 2 MiB, are one commit."""
        parts, size, start = [pb.RunTasksRequest()], 0, date_time(at)
        for values in params:
            if size > _MAX_BYTES_A_CALL or len(parts[-1].requests) == _MAX_RUNS_A_CALL:
                parts.append(pb.RunTasksRequest())
                size = 0
            one = parts[-1].requests.add(task=task, params=param_texts(values), at=start, priority=priority, hold=hold)
            size += one.ByteSize()
        made = pb.RunTasksResponse()
        for number, part in enumerate(parts):
            add_key(part, f"{key}/{number}" if key and number else key)
            answer = await self._call("RunService/RunTasks", part, pb.RunTasksResponse)
            made.refusals.update({len(made.ids) + at: reason for at, reason in answer.refusals.items()})
            made.ids.extend(answer.ids)
        return ManyRuns(made)

    async def submit(
        self, command: str | list[str] | None = None, *, key: str | None = None, **options: Unpack[SubmitOptions]
    ) -> Run:
        """Queue one of: a command (text goes through the shell, a list does not), a `script`, a `call`."""
        return Run((await self._sender.send("submit", _submit_request(command, key, options))).run)

    async def submit_repeating(
        self,
        schedule: Schedule,
        command: str | list[str] | None = None,
        *,
        key: str | None = None,
        full_name: bool = False,
        **options: Unpack[SubmitOptions],
    ) -> str:
        """As `submit`, but make a task with that schedule, starting `at`. Returns its name, bare or full."""
        request = _submit_request(command, key, options)
        request.repeat.CopyFrom(schedule)
        made = await self._sender.send_alone("submit", request)
        return f"{made.project}/{made.task}" if full_name else str(made.task)

    async def fire(
        self,
        name: str,
        *,
        password: str = "",
        params: Params | None = None,
        payload: bytes | str = b"",
        value: int | datetime | None = None,
        wait: Seconds | None = None,
        key: str | None = None,
        unless_password: bool = False,
    ) -> Fired:
        """Fire an event. With `wait`, answer when its runs have finished or that time has passed.

        With `unless_password`, fire nothing and raise AccessError if any trigger of that name has a password.
        """
        payload = payload.encode() if isinstance(payload, str) else payload
        request = FireRequest(
            name=name, password=password, params=param_texts(params), payload=payload, wait=duration(wait)
        )
        request.unless_password = unless_password
        if isinstance(value, int):
            request.value.number = value
        elif stamp := timestamp(value):
            request.value.time_micros = stamp.ToMicroseconds()
        add_key(request, key)
        # A batch needs a token, and answers only when its slowest call has.
        merge = not wait and self._transport.settings.token
        answer = await (self._sender.send if merge else self._sender.send_alone)("fire", request)
        if password:
            if len(self._passwords) > 2 * _REMEMBERED_PASSWORDS:
                self._passwords = dict(list(self._passwords.items())[-_REMEMBERED_PASSWORDS:])
            for run in answer.runs:
                self._passwords[run.id] = password
        return Fired(answer)

    async def retry(self, ids: int | Sequence[int], *, force: bool = False, key: str | None = None) -> list[Run]:
        """Make new runs with the parameters, due time and inputs of finished ones.

        A run whose earlier retry is unfinished or has completed needs `force`.
        """
        request = pb.RetryRunsRequest(ids=id_list(ids), force=force)
        add_key(request, key)
        return [Run(run) for run in (await self._call("RunService/RetryRuns", request, pb.Runs)).runs]

    async def backfill(
        self,
        task: str,
        since: When,
        until: When,
        *,
        params: Params | None = None,
        downstream: bool = True,
        key: str | None = None,
    ) -> list[datetime]:
        """Start running a schedule's past instants, one chain at a time. Returns the instants."""
        request = pb.BackfillRequest(
            task=task,
            since=date_time(since),
            until=date_time(until),
            params=param_texts(params),
            no_downstream=not downstream,
        )
        add_key(request, key)
        return await self._backfill(request)

    async def cancel_backfill(self, task: str) -> list[datetime]:
        """Drop what is left of a task's backfill. Returns the instants dropped."""
        return await self._backfill(pb.BackfillRequest(task=task, cancel=True))

    async def _backfill(self, request: pb.BackfillRequest) -> list[datetime]:
        answer = await self._call("RunService/Backfill", request, pb.BackfillResponse)
        return [stamp.ToDatetime(UTC) for stamp in answer.due_at]


def _submit_request(command: str | list[str] | None, key: str | None, options: SubmitOptions) -> pb.SubmitRequest:
    if (command, options.get("script"), options.get("call")).count(None) != 2:
        raise InvalidError("give exactly one of a command, a script and a call")
    fields: dict[str, Any] = {**options, "args": words(options.get("args")), "at": date_time(options.get("at"))}
    fields["params"] = param_texts(options.get("params"))
    labels = options.get("agents") or {}
    fields["agents"] = {name: {"items": [one] if isinstance(one, str) else one} for name, one in labels.items()}
    fields["at_once"] = None if options.get("at_once") is None else str(options["at_once"])
    request = pb.SubmitRequest(run=words(command), **fields)
    add_key(request, key)
    return request
