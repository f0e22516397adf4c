"""A user's database, and jobs that read it."""

import json
import sys
import textwrap
from contextlib import nullcontext
from datetime import UTC, datetime

import sqlalchemy
from google.protobuf.json_format import ParseDict

from oncue.agent.datasets import answer_conditions, times
from oncue.agent.policy import Policy
from oncue.v1.job_pb2 import ConditionJob
from tests.support.supervisors import supervised

KINDS = ["sqlite", "postgresql", "mariadb"]
NOW = datetime(2026, 10, 25, 12, tzinfo=UTC)  # Berlin's clocks went back that morning.


class Db:
    def __init__(self, kind, url):
        self.kind, self.url = kind, url
        self.engine = sqlalchemy.create_engine(url, connect_args={"timeout": 60} if kind == "sqlite" else {})

    def pick(self, **by_kind):
        return by_kind.get(self.kind, by_kind.get("other"))

    def run(self, *statements):
        """Commits them, and gives the last one's rows. Names may be quoted with " for every database."""
        with self.engine.begin() as link:
            if self.kind == "mariadb":
                link.exec_driver_sql("SET sql_mode = 'ANSI_QUOTES', time_zone = '+00:00'")
            for statement in statements:
                result = link.exec_driver_sql(statement, execution_options={"no_parameters": True})
            return [tuple(row) for row in result] if result.returns_rows else None

    def insert(self, table, rows):
        columns = map(sqlalchemy.column, rows[0])
        with self.engine.begin() as link:
            if self.kind == "mariadb":
                link.exec_driver_sql("SET time_zone = '+00:00'")
            marks = ", ".join(["?" if self.kind == "sqlite" else "%s"] * len(rows[0]))
            names = ", ".join(str(column.compile(self.engine)) for column in columns)
            link.exec_driver_sql(f"INSERT INTO {table} ({names}) VALUES ({marks})", [tuple(r.values()) for r in rows])

    def question(self, datasets, entries, *, folder="", sees=None, **job):
        """As the server would send it. `sees` is for a user who is not an admin."""
        url = sqlalchemy.make_url(self.url)
        connection = {"url": url._replace(password=None).render_as_string(), "password": {"text": url.password or ""}}
        data = {
            "datasets": {name: {"connection": "db", "timezone": "Europe/Berlin"} | d for name, d in datasets.items()},
            "connections": {"db": connection},
            "sees_all": sees is None,
            "sees": {label: {"items": values} for label, values in (sees or {}).items()},
        }
        job = {"data": data, "folder": str(folder), "timezone": "Europe/Berlin"} | job
        return ParseDict({"job": job, "conditions": entries, "due_micros": times.micros(NOW)}, ConditionJob())

    async def ask(self, *arguments, **options):
        question = self.question(*arguments, **options)
        async with supervised() if any(entry.script for entry in question.conditions) else nullcontext():
            return await answer_conditions(question, Policy())


def rows_of(answer):
    assert bool(answer.rows) != bool(answer.no_rows)
    return [json.loads(line) for line in answer.rows.splitlines()]


def script(folder, name, body):
    path = folder / name
    path.write_text(f"#!{sys.executable} -S\nimport json, os, sys, time\n{textwrap.dedent(body)}")
    path.chmod(0o755)
    return name
