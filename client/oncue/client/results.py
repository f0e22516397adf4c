"""What calls return. The fields are described in the protos; `.message` is the answer as it came."""

import json
from datetime import datetime
from typing import Any

from oncue.client.errors import describe
from oncue.client.views import View, derived
from oncue.v1 import access_service_pb2 as access
from oncue.v1 import chain_service_pb2 as chains
from oncue.v1 import decision_pb2, event_service_pb2, run_pb2, server_service_pb2
from oncue.v1 import definition_service_pb2 as definitions
from oncue.v1 import queue_service_pb2 as queues
from oncue.v1 import run_service_pb2 as runs
from oncue.v1 import task_service_pb2 as tasks


class Attempt(View[run_pb2.Attempt], of=run_pb2.Attempt):
    number: int
    status: str
    reason: str
    agent: str
    started_at: datetime | None
    finished_at: datetime | None
    late_report: str


class Parts(View[run_pb2.Run.Parts], of=run_pb2.Run.Parts):
    total: int
    completed: int
    failed: int
    cancelled: int
    running: int
    of_agents: bool


class Approval(View[run_pb2.Run.Approval], of=run_pb2.Run.Approval):
    awaited: bool
    by: str
    at: datetime | None
    comment: str
    rejected: bool


class Run(View[run_pb2.Run], of=run_pb2.Run):
    id: int
    task: str
    title: str
    project: str
    queue: str
    priority: int
    status: str
    reason: str
    attempt: int
    agent: str
    exit_code: int | None
    cpu_seconds: float
    peak_memory: int
    result: Any = derived(lambda m: json.loads(m.result or "null"))
    result_omitted: bool
    trigger: str
    due_at: datetime | None
    created_at: datetime | None
    not_before: datetime | None
    started_at: datetime | None
    finished_at: datetime | None
    params: dict[str, str]
    command: str
    args: str
    trigger_path: str
    run_as: str
    value: str
    parent_id: int
    chain_id: int
    upstream_ids: list[int]
    retried_by: int
    dismissed_by: str
    part_of: int
    item: str
    parts: Parts | None
    approval: Approval | None
    revision: int
    version: int
    attempts: list[Attempt]

    @property
    def finished(self) -> bool:
        return self.status not in ("held", "ready", "running")

    @property
    def ok(self) -> bool:
        return self.status == "completed"


class NotStarted(View[chains.NotStarted], of=chains.NotStarted):
    task: str
    project: str
    upstream_ids: list[int]
    kind: str
    reason: str


class Chain(View[chains.Chain], of=chains.Chain):
    id: int
    status: str
    reason: str
    task: str
    project: str
    title: str
    trigger: str
    due_at: datetime | None
    created_at: datetime | None
    finished_at: datetime | None
    run_count: int
    completed_count: int
    runs: list[Run]
    not_started: list[NotStarted]

    @property
    def finished(self) -> bool:
        return self.status in ("completed", "failed")

    @property
    def ok(self) -> bool:
        return self.status == "completed"


class BackfillProgress(View[chains.BackfillProgress], of=chains.BackfillProgress):
    task: str
    project: str
    total: int
    remaining: int


class RunOutput(View[runs.RunOutput], of=runs.RunOutput):
    run_id: int
    attempt: int
    offset: int
    data: bytes
    cut: bool


class RunChanges(View[runs.Runs], of=runs.Runs):
    """`skipped` counts changes that were left out because they came too fast."""

    runs: list[Run]
    skipped: int
    output: list[RunOutput]


class OutputLine(View[runs.OutputLine], of=runs.OutputLine):
    run_id: int
    attempt: int
    text: str


class ManyRuns(View[runs.RunTasksResponse], of=runs.RunTasksResponse):
    """An id for each request, 0 where it was refused; `refusals` has the reasons, by position."""

    ids: list[int]
    refusals: dict[int, str]


class NoRun(View[event_service_pb2.NoRun], of=event_service_pb2.NoRun):
    task: str
    reason: str
    refused: bool


class Fired(View[event_service_pb2.FireResponse], of=event_service_pb2.FireResponse):
    runs: list[Run]
    no_runs: list[NoRun]


class Difference(View[definitions.Difference], of=definitions.Difference):
    key: str
    old: str | None
    new: str | None


class Revision(View[definitions.Revision], of=definitions.Revision):
    number: int
    at: datetime | None
    user: str
    label: str
    action: str
    differences: list[Difference]


class Change(View[definitions.Change], of=definitions.Change):
    kind: str
    name: str
    action: str
    notes: list[str]
    differences: list[Difference]
    next_before: list[datetime]
    next_after: list[datetime]
    timezone: str


class Applied(View[definitions.ApplyResponse], of=definitions.ApplyResponse):
    changes: list[Change]
    unchanged: int
    unlisted: int
    warnings: list[str] = derived(lambda m: [describe(p) for p in m.problems])


class Trigger(View[tasks.TriggerInfo], of=tasks.TriggerInfo):
    name: str
    kind: str
    summary: str
    enabled: bool
    next_at: datetime | None
    runs: int
    value: str
    error: str
    read_at: datetime | None
    agent: str
    members: list["Trigger"]
    happened_at: datetime | None


class Task(View[tasks.TaskInfo], of=tasks.TaskInfo):
    """The definition, where the server sent it, is `.message.definition`."""

    name: str
    title: str
    project: str
    queue: str
    enabled: bool
    suspended: bool
    version: int
    timezone: str
    triggers: list[Trigger]
    next_at: datetime | None
    last_status: str
    last_run_id: int
    last_finished_at: datetime | None
    last_success_at: datetime | None
    running: int
    waiting: int
    late: str
    failed_backfill_days: list[datetime]
    needs: list[str]
    upstream: list[str]
    downstream: list[str]

    @property
    def full_name(self) -> str:
        """It names this task in any call, whichever other projects have one of its name."""
        return f"{self.project}/{self.name}"


class Firings(View[tasks.Firings], of=tasks.Firings):
    task: str
    project: str
    timezone: str
    times: list[datetime]
    summaries: list[str]


class Probed(View[tasks.ProbeResponse], of=tasks.ProbeResponse):
    value: str
    stored_value: str
    would_fire: bool
    agent: str
    error: str = derived(lambda m: m.reading.error)
    files: list[str] = derived(lambda m: sorted(m.reading.listing.files))


class Decision(View[decision_pb2.Decision], of=decision_pb2.Decision):
    task: str
    trigger: str
    kind: str
    reason: str
    count: int
    first_at: datetime | None
    last_at: datetime | None


class Queue(View[queues.QueueInfo], of=queues.QueueInfo):
    name: str
    project: str
    state: str
    concurrency: int
    folder: str
    running: int
    ready: int
    held: int
    agents: int
    paused_until: datetime | None


class Agent(View[queues.AgentInfo], of=queues.AgentInfo):
    id: str
    name: str
    status: str
    queues: list[str]
    slots: int
    running: int
    heard_at: datetime | None
    version: str
    labels: dict[str, str]
    drained: bool
    ephemeral: bool
    capabilities: list[str]


class LimitUsage(View[queues.LimitUsage], of=queues.LimitUsage):
    value: str
    running: int
    holders: list[int]
    waiting: int
    waiters: list[int]
    recent_starts: int


class Limit(View[queues.LimitInfo], of=queues.LimitInfo):
    name: str
    project: str
    summary: str
    per: str
    closed: bool
    opens_at: datetime | None
    running: int
    waiting: int
    usage: list[LimitUsage]


class User(View[access.User], of=access.User):
    name: str
    roles: dict[str, str]
    issuer: str
    subject: str
    groups: list[str]
    sees: dict[str, list[str]] = derived(
        lambda m: {label: list(grant.values) for label, grant in sorted(m.sees.items())}
    )


class Token(View[access.Token], of=access.Token):
    id: str
    name: str
    user: str
    queues: list[str]
    created_at: datetime | None
    expires_at: datetime | None
    last_used_at: datetime | None


class NewToken(View[access.CreateTokenResponse], of=access.CreateTokenResponse):
    token: Token
    text: str


class Secret(View[access.SecretInfo], of=access.SecretInfo):
    project: str
    name: str
    set_at: datetime | None


class AuditEntry(View[access.AuditEntry], of=access.AuditEntry):
    at: datetime
    user: str
    project: str
    action: str
    subject: str


class Server(View[server_service_pb2.ServerInfo], of=server_service_pb2.ServerInfo):
    version: str
    timezone: str
    now: datetime
    ca_certificate: str
