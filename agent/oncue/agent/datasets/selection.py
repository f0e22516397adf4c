"""The rows of a dataset that pass its filters and that the acting user may see."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from datetime import tzinfo
from typing import Any

from oncue.agent.connections.errors import SourceError
from oncue.agent.datasets.columns import Column, unknown_column
from oncue.agent.datasets.databases.base import Database, all_of
from oncue.agent.datasets.filters import Check, checks_of
from oncue.agent.datasets.rows import Encoder
from oncue.agent.errors import JobError
from oncue.agent.watching.sources.values import zone
from oncue.v1.dataset_pb2 import Dataset, Filter
from oncue.v1.job_pb2 import Job


def zone_of(job: Job, dataset: str) -> tzinfo:
    """For times that name none: the dataset's, or the task's if `dataset` is ""."""
    try:
        return zone((dataset and job.data.datasets[dataset].timezone) or job.timezone or "UTC")
    except SourceError as error:
        raise JobError(str(error)) from None


class Selection:
    def __init__(
        self, database: Database, job: Job, name: str, filters: Iterable[Filter], now: int, things: Sequence[str] = ()
    ) -> None:
        """Raises JobError for an unknown column or a wrong type. `now` is the instant from which ages count."""
        self.database = database
        self.dataset = dataset = job.data.datasets[name]
        self.zone = zone_of(job, name)
        self.schema, _, self.table = dataset.table.rpartition(".")
        self.source = self._source(dataset)
        described = database.columns(self.source, (self.schema, self.table) if self.table else None)
        self.columns = {column.name: column for column in described}
        self.encoder = Encoder(self.columns, self.zone)
        visible = self._visible(job)
        checks = list(checks_of([*dataset.where, *filters], self.zone, now))
        if things and dataset.thing_column:
            checks.insert(0, Check(dataset.thing_column, "in", things, self.zone, title="things"))
        for check in checks:
            database.check_type(check, self.column(check.column), f"FROM {self.source} WHERE {visible}")
        self.where = all_of([visible, *map(self._condition, checks)])

    def column(self, name: str) -> Column:
        if name not in self.columns:
            raise unknown_column(name, self.columns, f"the table {self.dataset.table}" if self.table else "the query")
        return self.columns[name]

    def batches(self, ending: str = "", also: Sequence[str] = ()) -> Generator[Sequence[Sequence[Any]], None, None]:
        """Streams the rows. `ending` is SQL to follow the WHERE clause, and `also` more SQL to select."""
        database, columns = self.database, list(self.columns.values())
        selected = ", ".join([*map(database.selected, columns), *also])
        with closing(database.stream(f"SELECT {selected} FROM {self.source} WHERE {self.where}{ending}")) as batches:
            for rows in batches:
                yield database.shown(columns, rows)

    def _source(self, dataset: Dataset) -> str:
        if dataset.table:
            return self.database.quote_table(self.schema, self.table)
        # On lines of its own, since it may end in a comment.
        return "(\n" + self.database.verbatim(dataset.query.rstrip("; \t\r\n")) + "\n) AS dataset"

    def _visible(self, job: Job) -> str:
        clauses = []
        for label, name in sorted(self.dataset.visibility.items()):
            granted = job.data.sees[label].items if label in job.data.sees else ()
            # Made for an admin too, so that a wrong column is an error whoever runs it.
            clauses.append(self._condition(Check(name, "in", granted, self.zone, title="visibility", lenient=True)))
        return all_of([] if job.data.sees_all else clauses)

    def _condition(self, check: Check) -> str:
        sql = self.database.condition(check, self.column(check.column))
        return f"({sql}) IS NOT TRUE" if check.negated else sql
