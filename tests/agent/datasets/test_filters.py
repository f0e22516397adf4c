"""Filters mean the same in each database's SQL and on a script's rows."""

import random
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from google.protobuf.json_format import ParseDict
from sqlalchemy.exc import OperationalError

from oncue.agent.datasets import times
from oncue.agent.datasets.databases import open_database
from oncue.agent.datasets.filters import read_filters
from oncue.agent.datasets.json_values import decode
from oncue.agent.datasets.selection import Selection
from oncue.agent.errors import JobError
from oncue.v1.dataset_pb2 import Filter
from tests.agent.datasets.helpers import NOW, rows_of, script

TEXTS = ["", " ", "a", "A", "a ", "ab", "B", "é", "e", "É", "ß", "ss", "100%", "a_b", "%", "\\", "a\\b", "it's", '"']
TEXTS += ["日本", "😀", "\uffee", ":x", "%(v0)s", "?", "010", "10", "true", "null"]
INTEGERS = [0, 1, -1, 9, 10, 90, 91, 2**53, 2**53 + 1, -(2**63)]
FRACTIONS = ["0", "0.1", "0.3", "-0.5", "90", "90.5", "90.25", "1234.5"]
NEAR = ["0.301", "0.299", "-0.3", "0.7", "90.251", "1e30", "-1e30", "1.0"]
# Around midnight, and around both changes of Berlin's clocks.
CENTRES = [datetime(2026, 10, 25, 1), datetime(2026, 3, 29, 1), datetime(2026, 10, 23, 22)]
STEPS = [timedelta(minutes=minutes) for minutes in (-3000, -1440, -60, -30, 0, 30, 60, 90, 120, 150, 1440, 3000)]
MOMENTS = [centre + step + timedelta(0, 0, tick) for centre in CENTRES for step in STEPS for tick in (0, 0, 1, 500_000)]


def spell(chance, moment, *, zoned):
    if not zoned:
        return chance.choice([str(moment), moment.isoformat(), f"{moment:%Y-%m-%d %H:%M}", f"{moment:%Y-%m-%d}"])
    there = moment.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=chance.choice([-12, -3.5, 2, 14]))))
    return chance.choice([f"{moment.isoformat()}Z", f"{moment} UTC", there.isoformat(), f"{there:%F %T.%f %z}"])


def fill(db, chance):
    text = db.pick(
        sqlite="TEXT COLLATE NOCASE", postgresql="VARCHAR(20) COLLATE loose", mariadb="VARCHAR(20) CHARSET utf8mb4"
    )
    if db.kind == "postgresql":
        db.run("CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
    columns = {
        "word": text,
        "whole": "BIGINT",
        "exact": "DECIMAL(10, 2)",
        "wide": "DOUBLE PRECISION",
        "narrow": db.pick(mariadb="FLOAT", other="REAL"),
        "flag": "BOOLEAN",
        "zoned": db.pick(sqlite="TEXT", postgresql="TIMESTAMPTZ", mariadb="TIMESTAMP(6) NULL"),
        "wall": db.pick(postgresql="TIMESTAMP", other="DATETIME(6)"),
        "coarse": db.pick(postgresql="TIMESTAMP(0)", other="DATETIME"),
        "dated": "DATE",
    }
    db.run(f"CREATE TABLE t (id INTEGER PRIMARY KEY, {', '.join(f'{name} {kind}' for name, kind in columns.items())})")
    db.run(*(f"CREATE INDEX by_{name} ON t ({name})" for name in columns))
    rows = []
    for number in range(80):
        zoned, wall = chance.choice(MOMENTS), chance.choice(MOMENTS)
        row = {
            "word": chance.choice(TEXTS),
            "whole": chance.choice(INTEGERS),
            **{name: chance.choice(FRACTIONS) for name in ("exact", "wide", "narrow")},
            "flag": chance.random() < 0.5,
            "zoned": db.pick(sqlite=spell(chance, zoned, zoned=True), postgresql=f"{zoned}Z", mariadb=zoned),
            "wall": db.pick(sqlite=spell(chance, wall, zoned=False), other=wall),
            "coarse": str(wall.replace(microsecond=0)),
            "dated": str(wall.date()),
        }
        rows.append({"id": number} | {name: None if chance.random() < 0.15 else cell for name, cell in row.items()})
    db.insert("t", rows)
    return list(columns)


def some_filter(chance, column):
    timed = column in ("zoned", "wall", "coarse", "dated")

    def value():
        if timed:
            return spell(chance, chance.choice(MOMENTS), zoned=chance.random() < 0.5)
        if column == "flag":
            return chance.choice(["true", "false", "1", "0", "True"])
        return str(chance.choice(TEXTS if column == "word" or chance.random() < 0.05 else INTEGERS + FRACTIONS + NEAR))

    tests = ["is", "is_not", "in", "empty", *(["above", "below", "at_least", "at_most"] if column != "flag" else [])]
    test = chance.choice(
        tests + (["newer_than", "older_than", "due_within"] if timed else ["contains"] * 2 * (column == "word"))
    )
    if test == "in":
        return {"column": column, test: {"items": [value() for _ in range(chance.randrange(4))]}}
    if test.endswith(("_than", "_within")):
        age = NOW - chance.choice(MOMENTS).replace(tzinfo=UTC)
        return {"column": column, test: f"{abs(age.total_seconds()):.6f}s"}
    return {"column": column, test: chance.random() < 0.5 if test == "empty" else value()}


@pytest.mark.parametrize("source", [{"table": "t"}, {"query": "SELECT * FROM t -- all of it"}], ids=["table", "query"])
def test_any_filter_picks_the_same_rows_in_sql_as_from_json(db, source):
    chance = random.Random(str(source))
    columns = fill(db, chance)
    job, now = db.question({"d": source}, []).job, times.micros(NOW)

    def outcome(pick, filters):
        try:
            return sorted(pick(filters))
        except (JobError, OperationalError) as error:
            return "does not fit" in str(database.refusal or error) or str(error)

    with open_database(job.data.connections["db"], seconds=None, write=False) as database:
        everything = Selection(database, job, "d", [], now)
        rows = [decode(everything.encoder.row(row)) for batch in everything.batches() for row in batch]

        def in_sql(filters):
            nonlocal database
            database = type(database)(database.link)
            return [row[0] for batch in Selection(database, job, "d", filters, now).batches() for row in batch]

        def from_json(filters):
            tests = read_filters(filters, everything.zone, now)
            return [row["id"] for row in rows if tests.matches(row)]

        telling = 0
        for _ in range(400):
            drawn = [some_filter(chance, chance.choice(columns)) for _ in range(chance.choice([1, 1, 1, 2]))]
            grouped = [{"any": drawn}] if chance.random() < 0.3 else drawn
            filters = [ParseDict(entry, Filter()) for entry in grouped]
            expected = outcome(from_json, filters)
            found = outcome(in_sql, filters)
            # SQLite meets a wrong type only in a row that the other filter lets through.
            assert found == expected or (db.kind, expected, len(drawn)) == ("sqlite", True, 2), grouped
            telling += isinstance(expected, list) and 0 < len(expected) < len(rows)
    assert telling > 200


CASES = [
    ({"column": "word", "is": "open"}, [1]),
    ({"column": "word", "is_not": "open"}, [2, 3, 4, 5]),
    ({"column": "word", "in": {"items": ["Open", "x' OR '1'='1"]}}, [2]),
    ({"column": "word", "in": {"items": []}}, []),
    ({"column": "word", "contains": "%"}, [3]),
    ({"column": "word", "contains": "_"}, []),
    ({"column": "word", "contains": "\\n"}, [3]),
    ({"column": "word", "below": "a"}, [2, 3, 5]),
    ({"column": "word", "empty": True}, [4, 5]),
    ({"column": "word", "empty": False}, [1, 2, 3]),
    ({"column": "temp", "above": "90"}, [2, 3]),
    ({"column": "temp", "at_least": "90", "below": "100"}, [1, 2]),
    ({"column": "temp", "at_most": "9e1"}, [1, 5]),
    ({"column": "at", "newer_than": "3600s"}, [1]),
    ({"column": "at", "older_than": "3600s"}, [3, 5]),
    ({"column": "at", "is": "2026-10-25T11:00:00Z"}, [2]),
    ({"column": "at", "is": "2026-10-25T00:30:00Z"}, [3]),  # It occurs twice: the first counts.
    ({"column": "at", "is": "2026-03-29T01:00:00Z"}, [5]),  # It is in the gap, so it is the gap's end.
    ({"column": "at", "at_least": "2026-10-25"}, [1, 2, 3]),
    ({"column": "at", "is": "2026-03-29 02:30"}, [5]),
    ({"column": "at", "is": "2026-03-29 03:00"}, []),
    ({"any": [{"column": "word", "is": "Open"}, {"column": "temp", "above": "95"}]}, [2, 3]),
    ({"column": "word", "any": [{"is": "open"}, {"empty": True}]}, [1, 4, 5]),
    (
        {
            "any": [
                {"all": [{"column": "id", "below": "3"}, {"column": "word", "is_not": "open"}]},
                {"column": "id", "is": "4"},
            ]
        },
        [2, 4],
    ),
]


async def test_filters_have_their_documented_meaning_on_a_table_and_on_a_script(db, tmp_path):
    db.run(f"CREATE TABLE t (id INT, word VARCHAR(20), temp REAL, at {db.pick(mariadb='DATETIME', other='TIMESTAMP')})")
    rows = [
        (1, "open", 90, "2026-10-25 12:00:01"),
        (2, "Open", 90.5, "2026-10-25 12:00:00"),
        (3, "5% C:\\new", 100, "2026-10-25 02:30:00"),
        (4, None, None, None),
        (5, "", -1, "2026-03-29 02:30:00"),
    ]
    db.insert("t", [dict(zip(("id", "word", "temp", "at"), row, strict=True)) for row in rows])
    (tmp_path / "copy").write_text('#!/bin/sh\ncat "$ONCUE_INPUT_D"')
    (tmp_path / "copy").chmod(0o755)
    for where, expected in CASES:
        for entry in ({"dataset": "d"}, {"script": "copy", "inputs": [{"dataset": "d"}]}):
            answer = await db.ask({"d": {"table": "t"}}, [entry | {"where": [where]}], folder=tmp_path)
            assert [row["id"] for row in rows_of(answer)] == expected, (where, entry)


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ({"column": "Temp", "above": "1"}, 'no column "Temp" in .*did you mean "temp"'),
        ({"column": "temp", "above": "hot"}, '`above: hot` does not fit the column "temp"'),
        ({"column": "temp", "is": "hot"}, '`is: hot` does not fit the column "temp"'),
        ({"column": "temp", "contains": "9"}, '`contains: 9` does not fit the column "temp"'),
        ({"column": "temp", "newer_than": "60s"}, '`newer_than` does not fit the column "temp"'),
        ({"column": "word", "newer_than": "60s"}, '`newer_than` does not fit the column "word"'),
        ({"column": "word", "below": "90"}, '`below: 90` does not fit the column "word"'),
    ],
)
async def test_an_unknown_column_or_a_wrong_type_is_named(db, tmp_path, where, words):
    db.run("CREATE TABLE t (word VARCHAR(20), temp INT)", "INSERT INTO t VALUES ('04/01/2027', 95)")
    name = script(tmp_path, "s", """print('{"word": "04/01/2027", "temp": 95}')""")
    for entry in ({"dataset": "d"}, {"script": name}):
        with pytest.raises(JobError, match=words):
            await db.ask({"d": {"table": "t"}}, [entry | {"where": [where]}], folder=tmp_path)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "Pacific/Apia"])
def test_placing_a_time_in_a_zone_keeps_the_order_of_times(zone):
    starts = [datetime(2026, 3, 28), datetime(2026, 10, 3), datetime(2026, 10, 24), datetime(2011, 12, 29, 12)]
    for start in starts:
        walls = [start + timedelta(minutes=20 * step) for step in range(150)]
        instants = [times.micros(times.place(wall, ZoneInfo(zone))) for wall in walls]
        assert instants == sorted(instants)


async def test_numbers_keep_every_digit(open_db, tmp_path):
    db = open_db("postgresql")
    db.run(
        "CREATE TABLE t (n NUMERIC)", "INSERT INTO t VALUES (0.12345678901234567890123), (0.12345678901234567890124)"
    )
    where = [{"column": "n", "above": "0.12345678901234567890123"}]
    name = script(tmp_path, "s", "print(open(os.environ['ONCUE_INPUT_D']).read())")
    for entry in ({"dataset": "d"}, {"script": name, "inputs": [{"dataset": "d"}]}):
        answer = await db.ask({"d": {"table": "t"}}, [entry | {"where": where}], folder=tmp_path)
        assert decode(answer.rows.decode()) == {"n": Decimal("0.12345678901234567890124")}


async def test_due_within_is_from_now_until_then_and_today_s_date_counts(db):
    db.run(
        f"CREATE TABLE t (id INT, due DATE, at {db.pick(mariadb='DATETIME', other='TIMESTAMP')})",
        "INSERT INTO t VALUES (1, '2026-10-24', '2026-10-25 12:59:59'), (2, '2026-10-25', '2026-10-25 13:00:00'), "
        "(3, '2026-10-28', '2026-10-28 13:00:00'), (4, '2026-10-29', '2026-10-28 13:00:01'), (5, NULL, NULL)",
    )
    for column in ("due", "at"):
        entry = {"dataset": "d", "where": [{"column": column, "due_within": f"{3 * 86400}s"}]}
        assert [row["id"] for row in rows_of(await db.ask({"d": {"table": "t"}}, [entry]))] == [2, 3]


async def test_contains_finds_a_whole_member_of_what_has_members(open_db):
    async def ids(db, column, text):
        entry = {"dataset": "d", "where": [{"column": column, "contains": text}]}
        return [row["id"] for row in rows_of(await db.ask({"d": {"table": "t"}}, [entry]))]

    db = open_db("postgresql")
    db.run(
        "CREATE TABLE t (id INT, tags TEXT[], span INT4RANGE, doc JSON, net CIDR, u UUID)",
        """INSERT INTO t VALUES (1, '{urgent}', '[1,10)', '{"a": 1, "b": 2}', '10/8'), """
        """(2, '{not-urgent}', '[15,20)', '{"a": 10}', '110/8')""",
    )
    for column, text in {"tags": "urgent", "span": "5", "doc": '{"a": 1}', "net": "10.0.0.1"}.items():
        assert await ids(db, column, text) == [1]
    with pytest.raises(JobError, match='does not fit the column "u", which holds values of type uuid'):
        await ids(db, "u", "123e4567-e89b-12d3-a456-426614174000")
    db = open_db("mariadb")
    db.run("CREATE TABLE t (id INT, tags SET('urgent', 'not-urgent'))", "INSERT INTO t VALUES (1, 3), (2, 2)")
    assert await ids(db, "tags", "urgent") == [1]


async def test_a_grant_is_compared_as_the_column_s_type(open_db):
    uuid = "123e4567-e89b-12d3-a456-426614174000"
    for db in map(open_db, ("postgresql", "mariadb")):
        db.run("CREATE TABLE t (owner UUID)", f"INSERT INTO t VALUES ('{uuid}'), ('{uuid[:-1]}1')")
        datasets = {"d": {"table": "t", "visibility": {"owner": "owner"}}}
        answer = await db.ask(datasets, [{"dataset": "d"}], sees={"owner": ["no uuid", uuid.upper()]})
        assert rows_of(answer) == [{"owner": uuid}]


async def test_times_of_day_in_sqlite_and_in_a_script_s_rows_are_compared_by_value(sqlite, tmp_path):
    sqlite.run("CREATE TABLE t (at TIME)", "INSERT INTO t VALUES ('08:30:00'), ('14:00:00'), ('23:00')")
    name = script(tmp_path, "s", "print(open(os.environ['ONCUE_INPUT_D']).read())")
    for entry in ({"dataset": "d"}, {"script": name, "inputs": [{"dataset": "d"}]}):
        for test, count in [({"above": "9:00"}, 2), ({"is": "08:30"}, 1)]:
            where = {"where": [{"column": "at"} | test]}
            assert len(rows_of(await sqlite.ask({"d": {"table": "t"}}, [entry | where], folder=tmp_path))) == count


@pytest.mark.parametrize("stray", ["1700000000", "'04/01/2020'"])
async def test_a_value_that_is_no_time_among_sqlite_s_times_is_an_error(sqlite, stray):
    sqlite.run("CREATE TABLE t (id INT, at DATETIME)", f"INSERT INTO t VALUES (1, '2026-10-25 13:00'), (2, {stray})")
    where = [{"column": "at", "newer_than": "60s"}]
    with pytest.raises(JobError, match='does not fit the column "at"'):
        await sqlite.ask({"d": {"table": "t"}}, [{"dataset": "d", "where": where}])
    entry = {"dataset": "d", "where": [*where, {"column": "id", "is": "1"}]}
    assert len(rows_of(await sqlite.ask({"d": {"table": "t"}}, [entry]))) == 1


@pytest.mark.parametrize("default", ["CURRENT_TIMESTAMP", "(datetime('now'))"])
async def test_times_that_sqlite_writes_in_utc_are_never_read_in_another_zone(sqlite, default):
    sqlite.run(
        f"CREATE TABLE t (at TEXT DEFAULT {default}, local TEXT DEFAULT (datetime('now', 'localtime')))",
        "CREATE TABLE other (at TEXT)",
        "CREATE VIEW IF NOT EXISTS seen AS SELECT * FROM t",
        "INSERT INTO t VALUES ('2026-10-25 11:50:00', '2026-10-25 12:50:00')",
        "INSERT INTO other VALUES ('2026-10-25 12:50:00')",
    )

    async def recent(column="at", **dataset):
        entry = {"dataset": "d", "where": [{"column": column, "newer_than": "900s"}]}
        return len(rows_of(await sqlite.ask({"d": dataset}, [entry])))

    for source in ({"table": "t"}, {"table": "seen"}, {"query": "SELECT * FROM T"}):
        with pytest.raises(JobError, match="give the dataset `timezone: UTC`"):
            await recent(**source)
        assert await recent(**source, timezone="UTC") == 1
    assert await recent("local", table="t") == await recent(table="other") == 1
    assert await recent(query="SELECT other.at FROM other, t") == await recent(query="SELECT t.at FROM other AS t") == 1
    assert await recent("renamed", query="SELECT at AS renamed FROM t") == 0
