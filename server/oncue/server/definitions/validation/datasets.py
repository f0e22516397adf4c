"""Checks datasets and what uses them: filters, conditions and item updates."""

import re
from collections.abc import Sequence

from oncue.server.definitions import urls
from oncue.server.definitions.model import Path
from oncue.server.definitions.validation.commands import check_args, check_script
from oncue.server.definitions.validation.names import quote
from oncue.server.definitions.validation.scope import Scope
from oncue.v1 import dataset_pb2

_NOTHING = frozenset[str]()


def check_dataset(scope: Scope, dataset: dataset_pb2.Dataset) -> None:
    scope.require((), "a dataset", dataset, "connection")
    if dataset.connection and scope.find(("connection",), "connection", dataset.connection):
        url = scope.catalog.connections[scope.key("connection", dataset.connection)].url
        if urls.scheme(url) in urls.NOT_DATABASES:
            scope.error(("connection",), f"the connection {quote(dataset.connection)} is not to a database")
    if not (dataset.table.strip() or dataset.query.strip()):
        scope.error((), "a dataset needs one of `table` and `query`")
    elif dataset.query and dataset.table and not dataset.key:
        scope.error(
            (), "a dataset with both `query` and `table` needs a `key`, to match the query's rows to the table's"
        )
    if dataset.modified_by_column and not dataset.table:
        scope.error(("modified_by_column",), "`modified_by_column` goes only with `table`")
    for label, column in dataset.visibility.items():
        if not label or not column:
            scope.error(("visibility", label), "`visibility` pairs a label with a column, and neither may be empty")
    if dataset.timezone:
        scope.zone(("timezone",), dataset.timezone)
    _check_filters(scope, (), dataset.where)


def _check_filters(scope: Scope, path: Path, filters: Sequence[dataset_pb2.Filter]) -> None:
    for index, entry in enumerate(filters):
        _check_filter(scope, (*path, "where", index), entry, has_column=False)


def _check_filter(scope: Scope, path: Path, entry: dataset_pb2.Filter, *, has_column: bool) -> None:
    """`has_column` says that a filter around this one names a column."""
    tests = {field.name for field, _ in entry.ListFields()} - {"column"}
    if not has_column and (tests - {"any", "all"} or not tests):
        scope.require(path, "a filter", entry, "column")
    if not tests:
        scope.error(path, "a filter needs a test, such as `is`, `above` or `newer_than`, or members in `any`")
    if entry.HasField("one_of") and not entry.one_of.items:
        scope.warn((*path, "in"), "an empty `in` matches no row")
    for key in ("newer_than", "older_than", "due_within"):
        scope.span(path, entry, key, least=0)
    for key, members in (("any", entry.any), ("all", entry.all)):
        for index, member in enumerate(members):
            _check_filter(scope, (*path, key, index), member, has_column=has_column or bool(entry.column))


def _find_dataset(scope: Scope, path: Path, name: str) -> dataset_pb2.Dataset | None:
    if not name:
        scope.error(path, "`dataset` is missing")
    elif scope.find((*path, "dataset"), "dataset", name):
        dataset = scope.catalog.datasets[scope.key("dataset", name)]
        scope.uses["connection", scope.key("connection", dataset.connection)] = None
        return dataset
    return None


def check_condition(scope: Scope, path: Path, condition: dataset_pb2.Condition) -> None:
    _check_filters(scope, path, condition.where)
    scope.span(path, condition, "timeout")
    read: list[dataset_pb2.Dataset | None] = []
    if bool(condition.dataset) == bool(condition.script):
        scope.error(path, "an entry of `if` needs one of `dataset` and `script`")
        return
    if condition.dataset:
        read.append(_find_dataset(scope, path, condition.dataset))
        if condition.inputs:
            scope.error((*path, "inputs"), "`inputs` goes only with `script`")
    else:
        check_script(scope, (*path, "script"), condition.script)
        variables = set()
        for index, entry in enumerate(condition.inputs):
            where = (*path, "inputs", index)
            read.append(_find_dataset(scope, where, entry.dataset))
            _check_filters(scope, where, entry.where)
            variable = "ONCUE_INPUT_" + re.sub(r"\W", "_", entry.dataset).upper()
            if variable in variables:
                scope.error(where, f"two inputs would both be read from {variable}")
            variables.add(variable)
    if condition.things and all(dataset and not dataset.thing_column for dataset in read):
        scope.error((*path, "things"), "`things` needs a dataset with a `thing_column`")


def check_update(scope: Scope, update: dataset_pb2.Update) -> str:
    """Returns the full name of the connection that it writes to."""
    path = ("update",)
    _check_filters(scope, path, update.where)
    if update.script:
        check_script(scope, (*path, "script"), update.script)
    elif not update.set:
        scope.error(path, "an update needs `set`, `script` or both")
    if update.HasField("args"):
        check_args(scope, (*path, "args"), update.args, update.script)
    dataset = _find_dataset(scope, path, update.dataset)
    if dataset is None:
        return ""
    if not dataset.table:
        words = "is a query; an update needs a `table` and a `key` beside it"
        scope.error((*path, "dataset"), f"the dataset {quote(dataset.name)} {words}")
    keys = [name.strip().lower() for name in dataset.key.split(",")]
    for column in update.set:
        where = (*path, "set", column)
        if not column:
            scope.error(where, "a column's name is empty")
        elif column.lower() in (dataset.key.lower(), *keys):
            scope.error(where, f"{quote(column)} is the dataset's key, which an update cannot change")
        elif column.lower() == dataset.modified_by_column.lower():
            scope.error(where, f"{quote(column)} is the dataset's `modified_by_column`, which oncue sets")
    return scope.key("connection", dataset.connection)


def capabilities_for(
    scope: Scope, readers: Sequence[dataset_pb2.Update | dataset_pb2.Condition | dataset_pb2.ScriptInput]
) -> frozenset[str]:
    """An agent of 0.1.0 would pass over the newer filters, or take the whole table in place of the query."""
    for reader in readers:
        dataset = scope.catalog.datasets.get(scope.key("dataset", reader.dataset)) or dataset_pb2.Dataset()
        filters = [*reader.where, *dataset.where]
        if (dataset.query and dataset.table) or any(
            one.any or one.all or one.HasField("due_within") for one in filters
        ):
            return frozenset(["dataset_queries"])
    return _NOTHING
