"""The rows of a dataset that pass its filters and that the acting user may see."""

from collections.abc import Generator, Iterable, Sequence
from datetime import tzinfo
from typing import Any

from oncue.agent.datasets.columns import Column, unknown_column
from oncue.agent.datasets.databases.base import Database, all_of, any_of
from oncue.agent.datasets.filters import Check, Group, read_filters
from oncue.agent.datasets.rows import Encoder
from oncue.agent.errors import JobError
from oncue.taskfile.zones import load_zone
from oncue.v1.dataset_pb2 import Filter
from oncue.v1.job_pb2 import Job


def zone_of(job: Job, dataset: str) -> tzinfo:
    """For times that name none: the dataset's, or the task's if `dataset` is ""."""
    name = (dataset and job.data.datasets[dataset].timezone) or job.timezone or "UTC"
    try:
        return load_zone(name)
    except KeyError:
        raise JobError(f"the agent does not know the time zone {name}") from None


class Relation:
    """A table or a query, with its columns."""

    def __init__(self, database: Database, *, table: str = "", query: str = "") -> None:
        self.title = "the query" if query else f"the table {table}"
        self.schema, _, self.name = table.rpartition(".")
        if query:
            # On lines of its own, since it may end in a comment.
            select = "(\n" + database.verbatim(query.rstrip("; \t\r\n")) + "\n)"
            self.sql = f"{select} AS dataset"
        else:
            self.sql = database.quote_table(self.schema, self.name)
            select = f"(SELECT * FROM {self.sql})"
        self.columns = {column.name: column for column in database.columns(self.sql, select)}

    def column(self, name: str) -> Column:
        if name not in self.columns:
            raise unknown_column(name, self.columns, self.title)
        return self.columns[name]


class Selection:
    def __init__(
        self, database: Database, job: Job, name: str, filters: Iterable[Filter], now: int, things: Sequence[str] = ()
    ) -> None:
        """Raises JobError for an unknown column or a wrong type. `now` is the instant from which ages count."""
        self.database = database
        self.dataset = dataset = job.data.datasets[name]
        self.zone = zone_of(job, name)
        self.source = source = Relation(database, table=dataset.table, query=dataset.query)
        self.encoder = Encoder({name: database.converter(column) for name, column in source.columns.items()}, self.zone)
        tests = read_filters([*dataset.where, *filters], self.zone, now)
        if things and dataset.thing_column:
            tests.members.insert(0, Check(dataset.thing_column, "in", things, self.zone, title="things"))
        visible = self._visible(job)
        clauses = [(test, self._condition(test)) for test in tests.members]
        for check in tests.leaves():
            others = [sql for test, sql in clauses if all(leaf.column != check.column for leaf in test.leaves())]
            rows = f"FROM {source.sql} WHERE {visible}"
            database.check_type(check, source.column(check.column), rows, all_of(others))
        self.where = all_of([visible, *(sql for _, sql in clauses)])

    def batches(
        self, ending: str = "", *, also: Sequence[Column] = (), join: str = ""
    ) -> Generator[Sequence[Sequence[Any]], None, None]:
        """Streams the raw rows, followed by the columns of `also`. `ending` is SQL to follow the WHERE clause."""
        selected = ", ".join(map(self.database.selected, [*self.source.columns.values(), *also]))
        return self.database.stream(f"SELECT {selected} FROM {self.source.sql}{join} WHERE {self.where}{ending}")

    def _visible(self, job: Job) -> str:
        clauses = []
        for label, name in sorted(self.dataset.visibility.items()):
            granted = job.data.sees[label].items if label in job.data.sees else ()
            # Made for an admin too, so that a wrong column is an error whoever runs it.
            clauses.append(self._condition(Check(name, "in", granted, self.zone, title="visibility", lenient=True)))
        return all_of([] if job.data.sees_all else clauses)

    def _condition(self, test: Check | Group) -> str:
        if isinstance(test, Group):
            return (all_of if test.needs_all else any_of)(map(self._condition, test.members))
        sql = self.database.condition(test, self.source.column(test.column))
        return f"({sql}) IS NOT TRUE" if test.negated else sql
