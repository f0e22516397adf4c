"""An agent of 0.1.0 ignores fields that it does not know, so it must get no job whose rows depend on one."""

import json

import pytest

from oncue import taskfile
from oncue.server import definitions


@pytest.mark.parametrize(
    ("dataset", "where", "needs_new_agent"),
    [
        ({}, {"column": "a", "is": 1}, False),
        ({}, {"any": [{"column": "a", "is": 1}]}, True),
        ({"where": [{"column": "a", "due_within": "1d"}]}, {"column": "a", "is": 1}, True),
        ({"query": "SELECT 1 AS a", "key": "a"}, {"column": "a", "is": 1}, True),
    ],
)
def test_newer_filters_and_queries_need_the_capability(dataset, where, needs_new_agent):
    entry = {"dataset": "d", "where": [where]}
    file = {
        "connections": {"db": {"url": "sqlite:///x.db"}},
        "datasets": {"d": {"connection": "db", "table": "t"} | dataset},
        "tasks": {
            "t": {"update": entry | {"set": {"b": 1}}, "triggers": [{"schedule": {"every": "1h"}, "if": [entry]}]}
        },
    }
    plan = definitions.check(taskfile.parse(json.dumps(file).encode()).definitions, timezone="UTC", now=0)
    task = plan.revision.catalog.tasks["t"]
    assert [("dataset_queries" in part.requires) for part in (task, *task.triggers)] == [needs_new_agent] * 2
