"""Checks datasets and what uses them: filters, conditions and item updates."""

import re
from collections.abc import Sequence

from oncue.server.definitions import urls
from oncue.server.definitions.model import Path
from oncue.server.definitions.validation.commands import check_args, check_script
from oncue.server.definitions.validation.names import quote
from oncue.server.definitions.validation.scope import Scope
from oncue.v1 import dataset_pb2


def check_dataset(scope: Scope, dataset: dataset_pb2.Dataset) -> None:
    scope.require((), "a dataset", dataset, "connection")
    if dataset.connection and scope.find(("connection",), "connection", dataset.connection):
        url = scope.catalog.connections[dataset.connection].url
        if urls.scheme(url) in urls.NOT_DATABASES:
            scope.error(("connection",), f"the connection {quote(dataset.connection)} is not to a database")
    if bool(dataset.table.strip()) == bool(dataset.query.strip()):
        scope.error((), "a dataset needs one of `table` and `query`")
    if dataset.query and dataset.modified_by_column:
        scope.error(("modified_by_column",), "`modified_by_column` goes only with `table`")
    for label, column in dataset.visibility.items():
        if not label or not column:
            scope.error(("visibility", label), "`visibility` pairs a label with a column, and neither may be empty")
    if dataset.timezone:
        scope.zone(("timezone",), dataset.timezone)
    _check_filters(scope, (), dataset.where)


def _check_filters(scope: Scope, path: Path, filters: Sequence[dataset_pb2.Filter]) -> None:
    for index, entry in enumerate(filters):
        where = (*path, "where", index)
        scope.require(where, "a filter", entry, "column")
        if all(field.name == "column" for field, _ in entry.ListFields()):
            scope.error(where, "a filter needs a test, such as `is`, `above` or `newer_than`")
        if entry.HasField("one_of") and not entry.one_of.items:
            scope.warn((*where, "in"), "an empty `in` matches no row")
        scope.span(where, entry, "newer_than", least=0)
        scope.span(where, entry, "older_than", least=0)


def _find_dataset(scope: Scope, path: Path, name: str) -> dataset_pb2.Dataset | None:
    if not name:
        scope.error(path, "`dataset` is missing")
    elif scope.find((*path, "dataset"), "dataset", name):
        dataset = scope.catalog.datasets[name]
        scope.uses["connection", dataset.connection] = None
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
    """Returns the name of the connection that it writes to."""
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
    if dataset.query:
        scope.error((*path, "dataset"), f"the dataset {quote(dataset.name)} is a query; an update needs a `table`")
    for column in update.set:
        where = (*path, "set", column)
        if not column:
            scope.error(where, "a column's name is empty")
        elif column.lower() == dataset.key.lower():
            scope.error(where, f"{quote(column)} is the dataset's key, which an update cannot change")
        elif column.lower() == dataset.modified_by_column.lower():
            scope.error(where, f"{quote(column)} is the dataset's `modified_by_column`, which oncue sets")
    return dataset.connection
