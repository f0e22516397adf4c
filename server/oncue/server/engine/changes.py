"""What the next commit must write."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from oncue.v1 import run_pb2

Row = tuple[Any, ...]
Status: TypeAlias = run_pb2.Run.Status.ValueType


class RunRow(NamedTuple):
    """The columns of the runs table. Rows are written as plain tuples, which are quicker to make."""

    id: int
    # These change with each attempt.
    status: Status
    attempt: int
    agent_id: str
    agent: str
    token: int
    started_at: int
    finished_at: int
    exit_code: int  # -1 for none
    reason: str
    result: str
    cpu_micros: int  # 0 if not measured, like the next
    peak_memory: int
    revision: int  # of its task, when the attempt started
    # These change with an edit or a retry.
    priority: int
    not_before: int
    due_at: int
    details: str  # a JSON object, or ""
    # These never change, but for the queue of a waiting run whose task moves.
    task: str
    title: str
    project: str
    queue: str
    trigger: str
    run_as: str
    created_at: int
    job: str  # a one-off's Task message in base64, or ""
    chain_id: int = 0  # 0 for the first run of a chain, which so costs no index entry
    part_of: int = 0
    # These are set only after the run has finished.
    retried_by: int = 0
    dismissed_by: str = ""


# A change of a run writes only these, which are its id and the columns that can change.
RUN_CHANGE_COLUMNS = RunRow._fields[: RunRow._fields.index("task")]


@dataclass(slots=True)
class Changes:
    """Rows, as tuples in the order of their table's columns. A later change of a row replaces an earlier one."""

    new_runs: list[Row] = field(default_factory=list)
    changed_runs: list[Row] = field(default_factory=list)  # only the columns that can change
    # The new queue of a few of those. It is indexed, so writing it with every change would slow them all.
    moved_runs: dict[int, str] = field(default_factory=dict)
    retried_runs: dict[int, int] = field(default_factory=dict)  # the `retried_by` of finished runs
    # By table, then by key: a tuple of the key's columns. None deletes the row.
    rows: defaultdict[str, dict[Row, Row | None]] = field(default_factory=lambda: defaultdict(dict))

    def put(self, table: str, key: Row, *rest: Any) -> None:
        self.rows[table][key] = key + rest

    def delete(self, table: str, key: Row) -> None:
        self.rows[table][key] = None

    def take_rows(self, later: "Changes") -> None:
        while later.rows:
            table, by_key = later.rows.popitem()
            self.rows[table] |= by_key

    def __bool__(self) -> bool:
        return bool(self.new_runs or self.changed_runs or self.rows)
