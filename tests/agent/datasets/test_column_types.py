"""Over every ordinary column type, oncue picks the rows that the database picks, and a script's copy changes nothing.

The expected rows come from plain SQL in which the database itself reads the value as the column's type.
"""

import random
from dataclasses import dataclass

import pytest
from google.protobuf.json_format import ParseDict
from sqlalchemy.exc import OperationalError

from oncue.agent.datasets import times
from oncue.agent.datasets.databases import open_database
from oncue.agent.datasets.selection import Selection
from oncue.agent.errors import JobError
from oncue.v1.dataset_pb2 import Filter
from tests.agent.datasets.helpers import NOW
from tests.agent.datasets.tickets import Tickets

OPERATORS = {"is": "=", "is_not": "=", "above": ">", "below": "<", "at_least": ">=", "at_most": "<="}
EQUALITY = ("is", "is_not", "in")
ORDERED = (*OPERATORS, "in")


@dataclass
class Type:
    sql: str
    stored: str
    """Values for rows and filters, with | between them."""
    others: str = ""
    """Further values for filters."""
    tests: tuple = ORDERED
    """The tests that must work. Any other may be refused."""
    literal: str = "'{}'"
    """How plain SQL spells a value."""
    wrong: str = ""
    """A value that must be refused."""


INTEGERS = "0|1|-1|9|10|127"
FRACTIONS = "0|0.1|0.3|-0.5|90.25|1234567|1234568"
DATES = "0001-01-01|1000-01-01|2026-03-29|2026-10-25|9999-12-29|9999-12-30|9999-12-31"
# With times that Berlin's clocks skipped or showed twice.
WALLS = (
    "0001-01-01 00:00:00|2026-03-29 02:10:00|2026-03-29 02:30:00|2026-03-29 03:00:00|2026-10-25 02:30:00|"
    "2026-10-25 02:30:00.000001|9999-12-31 00:00:00|9999-12-31 23:59:59.999999"
)
CLOCKS = "00:00:00|08:30:00|14:00:00|23:00:00|23:59:59.999999"
UUIDS = "123e4567-e89b-12d3-a456-426614174000|00000000-0000-1000-8000-00000000000a|ffffffff-0000-4000-8000-000000000001"
WORDS = "|a|A|ab|b|é|null|now|it is"
WIDE = "0.10000000000000000001|0.1|12345678901234567890.12345678901234567891|1.50|-3"
DOCUMENTS = '{"a": 1}|{"b":[1.10,\n 0.12345678901234567890123],"a":null}|[]|[1, "x"]|"text"|"[1]"|null|true|1.0'
FAR = "|infinity|-infinity|0044-03-15 BC|12000-01-01"
LEVELS = "low|medium|high|critical"


def number(sql, stored, others="0.3|-1e30|1e30|9.0|010"):
    return Type(sql, stored, others, literal="{}", wrong="hot")


TYPES = {
    "postgresql": [
        *(number(sql, INTEGERS) for sql in ("smallint", "integer", "positive")),
        number("bigint", "9007199254740992|9007199254740993|-9223372036854775808|0"),
        Type("numeric", f"{WIDE}|NaN|Infinity", "1.5|0.2", wrong="1,5"),
        number("numeric(12, 2)", FRACTIONS, "0.301|0.299"),
        Type("real", f"{FRACTIONS}|16777216|3.4028235e38|1e-45|NaN|-Infinity", "16777217|0.2"),
        Type("double precision", f"{FRACTIONS}|0.30000000000000004|1.7976931348623157e308|5e-324|NaN|Infinity|-0"),
        Type("money", "0|9.50|10|-1|1000.25", "$10.00|1,000.25", wrong="ten"),
        Type("boolean", "true|false", "1|0|yes", wrong="2"),
        *(Type(sql, WORDS, "a |B") for sql in ("text", "varchar(9)", "char(9)", "name", "citext")),
        Type("bytea", "|00|00ff|7a", "00FF", literal="'\\x{}'", wrong="xyz"),
        Type("date", DATES + FAR, wrong="04/01/2027"),
        Type("timestamp", WALLS + FAR, DATES, wrong="soon"),
        Type(
            "timestamptz",
            "0001-01-01 00:00:00+00|2026-10-25 00:30:00+00|2026-10-25 01:30:00+00|9999-12-31 00:00:00|"
            "9999-12-31 23:59:59.999999-05|0001-01-01 00:00:00" + FAR,
            "2026-10-25 02:30:00+01:00|2026-10-25 12:00|9999-12-31",
        ),
        Type("time", CLOCKS + "|24:00:00", "9:00|08:30|2:00 PM", wrong="25:00"),
        Type("timetz", "08:30:00+01|08:30:00+02|14:00:00-08", "9:00|08:30|08:30+01"),
        Type("interval", "10 days|3 days|5 hours|1 mon|-1 days +02:00:00.5", "2 days|72h|P1M|30d", wrong="long"),
        Type("uuid", UUIDS, UUIDS.upper() + "|{123e4567e89b12d3a456426614174000}", wrong="x"),
        Type("inet", "10.0.0.1|10.0.0.2|9.0.0.1|10.0.0.1/8|::1", "10.0.0.1/32|0:0::1", wrong="10.0.0.256"),
        Type("cidr", "10.0.0.0/8|9.1.0.0/16|10.0.0.1", "10/8"),
        Type("macaddr", "08:00:2b:01:02:03|ff:00:00:00:00:01", "08-00-2B-01-02-03"),
        Type("macaddr8", "08:00:2b:01:02:03:04:05", "08002B0102030405|08:00:2b:01:02:03"),
        Type("bit(3)", "001|101", "1|10", wrong="2"),
        Type("varbit", "1|01|101"),
        Type("level", LEVELS, wrong="urgent"),
        Type("urgency", LEVELS),
        Type("oid", "1|9|10"),
        Type("jsonb", DOCUMENTS, '{"a":1.0}', wrong="{"),
        Type("json", DOCUMENTS + '|{"a": 1, "a": 2}', tests=EQUALITY),
        Type("xml", "<a/>|<a>b</a>", tests=()),
        Type("point", "(1,2)|(0.1,0.30000000000000004)", tests=()),
        Type("tsvector", "a b|b", "b a"),
        Type("integer[]", "{}|{1}|{1,NULL}|{{1,2},{3,4}}|[0:1]={9,10}", "{ 1 }", wrong="1"),
        Type("text[]", '{}|{a}|{"a,b","",NULL,"NULL","q\\"\\\\"}|{now}'),
        Type("numeric[]", "{0.10000000000000000001,NaN}|{1.50}"),
        Type("level[]", "{low,high}|{critical}"),
        Type("jsonb[]", '{"[1]","null",NULL}|{"{}"}'),
        Type("timestamptz[]", '{"2026-10-25 01:30:00+00",infinity}|{"2026-07-01 08:00"}'),
        Type("int4range", "[1,5)|[9,10]|empty", "[1,4]"),
        Type("tstzrange", "[2026-07-01 08:00,2026-07-02)|[2026-07-01 08:00+00,)"),
        Type("pair", '(1,a)|(2,"b c")'),
    ],
    "mariadb": [
        *(number(sql, INTEGERS) for sql in ("tinyint", "smallint", "mediumint", "int")),
        number("bigint", "9007199254740992|9007199254740993|-9223372036854775808|0"),
        number("bigint unsigned", "0|18446744073709551614|18446744073709551615", "-1|0.5"),
        number("decimal(40, 20)", WIDE),
        number("decimal(12, 2)", FRACTIONS, "0.301|0.299"),
        Type("float", f"{FRACTIONS}|16777216|3.4028234e38|1e-38", "16777217|0.2", literal="CAST({} AS FLOAT)"),
        Type("float(12, 2)", FRACTIONS, "0.2", literal="CAST({} AS FLOAT)"),
        number("double", f"{FRACTIONS}|0.30000000000000004|1.7976931348623157e308|5e-324"),
        number("boolean", "1|0", "2"),
        number("bit(1)", "1|0", "2"),
        number("bit(64)", "0|5|18446744073709551615", "4|6"),
        Type("year", "0|1901|2027|2155", "2000|3000", literal="{}", wrong="27"),
        *(Type(f"{sql} COLLATE utf8mb4_nopad_bin", WORDS, "a |B") for sql in ("varchar(9)", "text", "longtext")),
        Type("char(9) COLLATE utf8mb4_bin", WORDS, "a |B"),
        *(Type(sql, "|00|00ff|7a", "00FF", literal="x'{}'", wrong="xyz") for sql in ("varbinary(4)", "blob")),
        Type("binary(2)", "0000|00ff|7a20", "7a", literal="x'{}'"),
        Type("date", DATES, "2026-10-25 12:00:00", wrong="04/01/2027", literal="CAST('{}' AS DATETIME(6))"),
        Type("datetime(6)", WALLS, DATES, wrong="soon"),
        Type("datetime", "2026-03-29 02:30:00|9999-12-31 23:59:59|9999-12-31", "2026-03-29 02:30:00.5"),
        Type(
            "timestamp(6) NULL",
            "1970-01-01 00:00:01|2026-10-25 00:30:00|2026-10-25 01:30:00.5|2038-01-19 03:14:07.999999",
            "0001-01-01 00:00:00|9999-12-31 00:00:00|2040-01-01 00:00:00",
        ),
        Type("time(6)", CLOCKS + "|-01:00:00|838:59:59", "9:00|08:30|100:00", wrong="9", literal="TIME'{}'"),
        Type("time", "08:30:00|14:00:00", "9:00|08:30|08:30:00.5", literal="TIME'{}'"),
        Type("enum('low', 'medium', 'high', 'critical')", LEVELS, wrong="urgent"),
        Type("enum('3', '1', 'é, \\\\x')", "3|1|é, \\x", wrong="2"),
        Type("set('a', 'b', 'c')", "|a|a,b|b,c", tests=EQUALITY, wrong="d"),
        Type("uuid", UUIDS, UUIDS.upper() + "|123e4567e89b12d3a456426614174000", wrong="x"),
        Type("inet6", "::1|2001:db8::9|2001:db8::10", "0:0::1|2001:DB8::9", wrong="x"),
        Type("inet4", "10.0.0.1|9.0.0.1|10.0.0.10", wrong="10.0.0.256"),
        Type("json", DOCUMENTS, tests=EQUALITY),
        Type("point", "POINT(1 2)|POINT(0.1 3)", tests=(), literal="ST_GeomFromText('{}')"),
    ],
    "sqlite": [
        number("INTEGER", INTEGERS + "|9007199254740993|-9223372036854775808"),
        number("REAL", f"{FRACTIONS}|0.30000000000000004|1.7976931348623157e308|5e-324"),
        number("NUMERIC", FRACTIONS),
        number("", "1|1.0|0.1|9|10"),
        number("BOOLEAN", "1|0", "2"),
        *(Type(sql, WORDS, "a |B") for sql in ("TEXT", "VARCHAR(9)")),
        Type("BLOB", "|00|00ff", tests=(), literal="x'{}'"),
        Type("DATE", DATES),
        Type("DATETIME", WALLS),
        Type("TIME", CLOCKS),
        Type("JSON", '{"a": 1}|{"b":[1.10,\n 2],"a":null}|[]|"text"|null|not json', tests=EQUALITY),
    ],
}
POSTGRES_SETUP = [
    "CREATE EXTENSION citext",
    "CREATE TYPE level AS ENUM ('low', 'medium', 'high', 'critical')",
    "CREATE TYPE pair AS (n integer, word text)",
    "CREATE DOMAIN urgency AS level",
    "CREATE DOMAIN positive AS integer",
]
# The same zone as the dataset's. A MariaDB TIMESTAMP is written here in UTC.
IN_BERLIN = "SET LOCAL TimeZone = 'Europe/Berlin'"
ROWS = 24


def spell(db, kind, value):
    return kind.literal.format(value.replace("\\", "\\\\") if db.kind == "mariadb" else value)


def fill(db):
    """A table whose column cN is of type N, has each stored value and null, and has an empty twin copyN."""
    types = TYPES[db.kind]
    chance = random.Random(db.kind)
    columns = ", ".join(f"c{n} {kind.sql}, copy{n} {kind.sql}" for n, kind in enumerate(types))
    cells = []
    for kind in types:
        values = [*(spell(db, kind, value) for value in kind.stored.split("|")), "NULL"]
        cells.append(chance.sample((values * ROWS)[:ROWS], ROWS))
    rows = ", ".join(f"({n}, {', '.join(row)})" for n, row in enumerate(zip(*cells, strict=True)))
    charset = db.pick(mariadb="CHARSET utf8mb4", other="")
    unindexed = ("xml", "point", "json", "text", "blob", "longtext")
    db.run(
        *db.pick(postgresql=[*POSTGRES_SETUP, IN_BERLIN], other=[]),
        f"CREATE TABLE t (id INTEGER PRIMARY KEY, mark INTEGER, {columns}) {charset}",
        f"INSERT INTO t (id, {', '.join(f'c{n}' for n in range(len(types)))}) VALUES {rows}",
        *(
            f"CREATE INDEX i{n} ON t (c{n})"
            for n, kind in enumerate(types)
            if kind.sql.partition(" ")[0] not in unindexed
        ),
    )
    return types


def plain_sql(db, kind, column, test, values):
    literals = [spell(db, kind, value) for value in values]
    if db.kind == "postgresql" and kind.sql in ("json", "urgency", "pair"):  # These have no operators of their own.
        base = {"json": "jsonb", "urgency": "level", "pair": "pair"}[kind.sql]
        column, literals = f"{column}::{base}", [f"{literal}::{base}" for literal in literals]
    if kind.sql.startswith("enum"):  # Its order is that of ORDER BY.
        column, literals = f"{column} + 0", [str(kind.stored.split("|").index(value) + 1) for value in values]
    if db.kind == "mariadb" and kind.sql.startswith("float"):  # Beside a FLOAT(m, d), any value is rounded to d digits.
        column = f"{column} + 0e0"
    sql = " OR ".join(f"{column} {OPERATORS.get(test, '=')} {literal}" for literal in literals)
    return f"({sql}) IS NOT TRUE" if test == "is_not" else sql


@pytest.mark.parametrize("source", [{"table": "t"}, {"query": "SELECT t.* FROM t ORDER BY id"}], ids=["table", "query"])
def test_a_filter_picks_the_rows_that_the_database_picks(db, source):
    types, chance = fill(db), random.Random(str(source))
    job, differences = db.question({"d": source}, []).job, []
    also_update = db.kind == "mariadb" and "table" in source  # There it turns a comparison's warnings into errors.
    with open_database(job.data.connections["db"], seconds=None, write=also_update) as database:
        described = database.columns
        columns = {}
        database.columns = lambda *relation: columns.get(relation) or columns.setdefault(relation, described(*relation))

        def picked(where):
            selection = Selection(database, job, "d", [ParseDict(where, Filter())], times.micros(NOW))
            ids = sorted(database.execute(f"SELECT id FROM {selection.source.sql} WHERE {selection.where}").scalars())
            if also_update:
                assert database.execute(f"UPDATE t SET mark = 1 WHERE {selection.where}").rowcount == len(ids)
            return ids

        for n, kind in enumerate(types):
            pool = "|".join(filter(None, [kind.stored, kind.others])).split("|")
            for test in ORDERED * 3:
                values = chance.choices(pool, k=chance.randint(1, 3) if test == "in" else 1)
                given = [f"{value}Z" if db.kind == "mariadb" and "timestamp" in kind.sql else value for value in values]
                try:
                    found = picked({"column": f"c{n}", test: {"items": given} if test == "in" else given[0]})
                except (JobError, OperationalError) as failure:
                    error = failure if isinstance(failure, JobError) else database.refusal or failure
                    if test in kind.tests or f'does not fit the column "c{n}"' not in str(error):
                        differences.append((kind.sql, test, values, str(error)))
                    continue
                sql = f"SELECT id FROM t WHERE {plain_sql(db, kind, f'c{n}', test, values)} ORDER BY id"
                if db.kind == "mariadb":  # An index can round the value.
                    sql = sql.replace(" WHERE ", " USE INDEX () WHERE ")
                expected = [row[0] for row in db.run(*db.pick(postgresql=[IN_BERLIN], other=[]), sql)]
                if found != expected:
                    differences.append((kind.sql, test, values, found, expected))
            if kind.wrong:
                with pytest.raises(JobError, match=f'does not fit the column "c{n}"'):
                    picked({"column": f"c{n}", "is": kind.wrong})
    assert not differences, "\n".join(map(str, differences))


def exact_text(db, kind, column):
    if db.kind == "mariadb":
        return f"{column} + 0e0" if kind.sql.startswith("float") else f"HEX(CAST({column} AS BINARY))"
    return db.pick(postgresql=f"{column}::text", sqlite=f"quote({column})")


@pytest.mark.parametrize("source", [{}, {"query": "SELECT * FROM t", "key": "id"}], ids=["table", "query"])
def test_a_value_that_a_script_copies_is_unchanged(module_cluster, db, source):
    tickets, types = Tickets(module_cluster, db), fill(db)

    def stored(prefix):
        names = ", ".join(exact_text(db, kind, f"{prefix}{n}") for n, kind in enumerate(types))
        return dict(
            zip(range(len(types)), zip(*db.run(f"SELECT {names} FROM t ORDER BY id"), strict=True), strict=True)
        )

    before = stored("c")
    dataset = dict.fromkeys(["where", "visibility", "modified_by_column"]) | {"table": "t", "timezone": "Europe/Berlin"}
    body = f"""
        for row in rows:
            change(row["id"], **{{to + str(n): row[f"c{{n}}"] for n in range({len(types)}) for to in ("c", "copy")}})
    """
    run = tickets.run(body, dataset=dataset | source, task={"run_as": "admin"})
    assert run.result == {"matched": ROWS, "changed": ROWS, "dry_run": False}, run.reason
    for prefix in ("c", "copy"):
        after = stored(prefix)
        pairs = [(kind.sql, *pair) for n, kind in enumerate(types) for pair in zip(before[n], after[n], strict=True)]
        assert not {pair for pair in pairs if pair[1] != pair[2]}
