"""Rows and shortcuts for tests that use a Store directly."""

import pytest
from sqlalchemy import make_url, select

from oncue.server.engine.changes import Changes
from oncue.server.store import tables

on_both = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
on_postgres = pytest.mark.parametrize("database", ["postgresql"], indirect=True)
on_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


def through(proxy, database):
    return make_url(database).set(port=proxy.port).render_as_string(hide_password=False)


def row_of(table, **values):
    row = tuple(values.pop(column.name, column.type.python_type()) for column in table.columns)
    assert not values
    return row


def run_row(id, **values):
    return row_of(tables.runs, id=id, **values)


def run_change(id, **values):
    return run_row(id, **values)[: tables.RUN_CHANGE_WIDTH]


def setting(name, value="x"):
    changes = Changes()
    changes.put("settings", (name,), value)
    return changes


def commit(store, changes, *statements):
    store.commit(store.sequence + 1, changes, statements)


def rows(store, table, **options):
    query = select(tables.metadata.tables[table])
    return sorted(store.read(lambda connection: [tuple(row) for row in connection.execute(query)], **options))
