"""A schedule's `if`, as the agent reads it."""

import pytest

from oncue.agent.datasets import answer_conditions
from oncue.agent.errors import JobError
from oncue.agent.policy import Policy
from tests.agent.datasets.helpers import rows_of, script
from tests.support.waiting import wait_until

READINGS = {"table": "readings", "thing_column": "machine", "visibility": {"site": "site", "line": "line"}}
ENTRY = {"dataset": "d"}


def readings(db):
    db.run(
        "CREATE TABLE readings (id INT, machine VARCHAR(20), site VARCHAR(20), line INT, temp INT)",
        "INSERT INTO readings VALUES (1, 'press-1', 'A', 1, 95), (2, 'press-2', 'A', 2, 99), "
        "(3, 'press-1', 'B', 1, 97), (4, 'PRESS-1', 'a', 1, 98), (5, 'press-1', NULL, 1, 96)",
    )


def ids(answer):
    return [row["id"] for row in rows_of(answer)]


async def test_a_user_sees_only_rows_granted_for_every_label(db, tmp_path):
    readings(db)
    name = script(tmp_path, "s", "print(open(os.environ['ONCUE_INPUT_D']).read())")
    for sees, expected in [
        (None, [1, 2, 3, 4, 5]),
        ({}, []),
        ({"site": ["A"]}, []),
        ({"site": ["A"], "line": ["1", "2"]}, [1, 2]),
        ({"site": ["A", "B", ""], "line": ["1", "not a number"]}, [1, 3]),
        ({"site": ["%", "A "], "line": ["1"]}, []),
    ]:
        for entry in (ENTRY, {"script": name, "inputs": [ENTRY]}):
            assert ids(await db.ask({"d": READINGS}, [entry], sees=sees, folder=tmp_path)) == expected


async def test_things_pick_a_dataset_s_rows_and_a_script_s_inputs_but_not_its_results(db, tmp_path):
    readings(db)
    assert ids(await db.ask({"d": READINGS}, [ENTRY | {"things": ["press-1"]}])) == [1, 3, 5]
    body = """
        for row in map(json.loads, open(os.environ["ONCUE_INPUT_PLANT_READINGS"])):
            print(json.dumps({"id": row["id"], "machine": "other", "score": row["temp"] / int(os.environ["SCALE"])}))
    """
    entry = {
        "script": script(tmp_path, "s", body),
        "inputs": [{"dataset": "plant-readings", "where": [{"column": "temp", "above": "95"}]}],
        "things": ["press-1"],
        "where": [{"column": "score", "below": "0.97"}],
    }
    answer = await db.ask({"plant-readings": READINGS}, [entry], folder=tmp_path, params={"SCALE": "100"})
    assert rows_of(answer) == [{"id": 5, "machine": "other", "score": 0.96}]


async def test_every_entry_must_give_a_row(sqlite):
    readings(sqlite)
    entries = [ENTRY | {"things": ["press-2"]}, ENTRY | {"where": [{"column": "temp", "is": "97"}]}]
    answer = await sqlite.ask({"d": READINGS}, entries)
    assert [(row["_entry"], row["id"]) for row in rows_of(answer)] == [(1, 2), (2, 3)]
    answer = await sqlite.ask({"d": READINGS}, [*entries, ENTRY | {"things": ["mill"]}])
    assert (answer.rows, answer.error, answer.no_rows) == (b"", "", "dataset d (entry 3) gave no row")


async def test_names_are_quoted_and_a_query_is_sent_as_written(db):
    db.run(
        'CREATE TABLE "a ""b` %s" ("order" INT, "x"" `%(v0)s :v0 ?" TEXT)', 'INSERT INTO "a ""b` %s" VALUES (1, \'é\')'
    )
    odd = 'x" `%(v0)s :v0 ?'
    answer = await db.ask({"d": {"table": 'a "b` %s'}}, [ENTRY | {"where": [{"column": odd, "is": "é"}]}])
    assert rows_of(answer) == [{"order": 1, odd: "é"}]
    answer = await db.ask({"d": {"query": "SELECT '5% :a %(v0)s ?' AS word, 7 % 4 AS n;\n"}}, [ENTRY])
    assert rows_of(answer) == [{"word": "5% :a %(v0)s ?", "n": 3}]


async def test_a_condition_cannot_write(open_db):
    db = open_db("postgresql")
    db.run("CREATE SEQUENCE s")
    with pytest.raises(JobError, match="read-only"):
        await db.ask({"d": {"query": "SELECT nextval('s')"}}, [ENTRY])


async def test_json_and_arrays_come_as_values_and_other_types_as_text(open_db):
    uuid = "123e4567-e89b-12d3-a456-426614174000"
    query = (
        f"SELECT '{uuid}'::uuid AS u, '[1]'::jsonb AS j, ARRAY[1] AS a, 'a'::char(3) AS c, '\\x00ff'::bytea AS b, "
        "'NaN'::float8 AS nan, 'infinity'::timestamptz AS never, '2026-07-01 08:00'::timestamp AS wall"
    )
    where = [
        {"column": "u", "in": {"items": [uuid.upper()]}},
        {"column": "nan", "is": "NaN"},
        {"column": "c", "is": "a"},
    ]
    [row] = rows_of(await open_db("postgresql").ask({"d": {"query": query}}, [ENTRY | {"where": where}]))
    assert row == {
        "u": uuid,
        "j": [1],
        "a": [1],
        "c": "a",
        "b": "00ff",
        "nan": "NaN",
        "never": "infinity",
        "wall": "2026-07-01T08:00:00+02:00",
    }

    db = open_db("mariadb")
    db.run(
        "CREATE TABLE t (e ENUM('b', 'a'), l VARCHAR(5) CHARSET latin1, b BINARY(2), f BIT(1), s TIME, z DATETIME, "
        "zt TIMESTAMP NULL, t TIMESTAMP NULL)",
        "INSERT INTO t VALUES ('a', 'é', x'00ff', 1, '08:00', 0, 0, '2026-07-01 08:00')",
    )
    where = [
        {"column": "l", "in": {"items": ["é", "😀"]}},
        {"column": "e", "above": "b"},
        {"column": "f", "is": "true"},
    ]
    where += [{"column": "z", "empty": True}, {"column": "zt", "empty": True}]
    [row] = rows_of(await db.ask({"d": {"table": "t"}}, [ENTRY | {"where": where}]))
    assert list(row.values()) == [
        "a",
        "é",
        "00ff",
        1,
        "08:00:00",
        *["0000-00-00 00:00:00"] * 2,
        "2026-07-01T08:00:00+00:00",
    ]
    for column in ("z", "zt"):
        assert (
            await db.ask({"d": {"table": "t"}}, [ENTRY | {"where": [{"column": column, "older_than": "1s"}]}])
        ).no_rows


@pytest.mark.parametrize(("count", "width", "kept"), [(10_000, 1, 10_000), (10_001, 1, 10_000), (20, 1 << 20, 15)])
async def test_a_cut_is_marked_on_the_last_row_that_is_kept(sqlite, count, width, kept):
    counter = f"WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < {count})"
    query = f"{counter} SELECT id, hex(zeroblob({width // 2})) AS pad FROM n"
    rows = rows_of(await sqlite.ask({"d": {"query": query}}, [ENTRY]))
    assert [row["id"] for row in rows] == list(range(1, kept + 1))
    assert [row["id"] for row in rows if row.get("_cut")] == ([kept] if kept < count else [])


async def test_a_script_s_rows_are_cut_after_they_are_filtered(sqlite, tmp_path):
    entry = {"script": script(tmp_path, "s", "for n in range(20_000): print('{\"n\": %d}' % n)")}
    rows = rows_of(await sqlite.ask({}, [entry | {"where": [{"column": "n", "above": "4999"}]}], folder=tmp_path))
    assert (len(rows), rows[0], rows[-1]) == (10_000, {"n": 5000}, {"n": 14_999, "_cut": True})


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("print('{}'); sys.exit('no model')", "script s: exited with code 1: no model"),
        ("print('{}\\n\\nstarting')", "script s: line 3 of its output is not a JSON object"),
        ("print('[1]')", "line 1 of its output is not a JSON object"),
    ],
)
async def test_a_failing_script_is_an_error_not_an_absence_of_rows(sqlite, tmp_path, body, words):
    with pytest.raises(JobError, match=words):
        await sqlite.ask({}, [{"script": script(tmp_path, "s", body)}], folder=tmp_path)


async def test_a_missing_table_is_named(db):
    with pytest.raises(JobError, match=r"dataset d: the database says: .*nothing"):
        await db.ask({"d": {"table": "nothing"}}, [ENTRY])


async def test_a_slow_script_times_out(sqlite, tmp_path):
    with pytest.raises(JobError, match=r"script s: timed out after 0\.1 s"):
        await sqlite.ask({}, [{"script": script(tmp_path, "s", "time.sleep(600)"), "timeout": "0.1s"}], folder=tmp_path)


async def test_a_slow_query_times_out_and_is_ended(db):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i < 0"
    query = db.pick(sqlite=endless, postgresql="SELECT pg_sleep(600)", mariadb="SELECT SLEEP(600)")
    with pytest.raises(JobError, match=r"dataset d: timed out after 0\.3 s"):
        await db.ask({"d": {"query": query}}, [ENTRY | {"timeout": "0.3s"}])
    sleepers = db.pick(
        postgresql="SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'",
        mariadb="SELECT 1 FROM information_schema.PROCESSLIST WHERE STATE = 'User sleep'",
    )
    wait_until(lambda: not sleepers or not db.run(sleepers))


async def test_an_agent_that_runs_only_scripts_reads_no_condition(sqlite, tmp_path):
    with pytest.raises(JobError, match="runs only scripts"):
        await answer_conditions(sqlite.question({"d": READINGS}, [ENTRY]), Policy(only_scripts_in=tmp_path))


@pytest.mark.parametrize(
    ("kind", "column", "blank", "filled"),
    [
        ("postgresql", "text[]", "'{}'", "'{NULL}'"),
        ("postgresql", "int4range", "'[1,1)'", "'[1,2)'"),
        ("postgresql", "bytea", "''", "'a'"),
        ("mariadb", "BLOB", "x''", "x'00'"),
        ("sqlite", "BLOB", "x''", "x'00'"),
    ],
)
async def test_a_value_that_holds_nothing_is_empty(open_db, kind, column, blank, filled):
    db = open_db(kind)
    db.run(f"CREATE TABLE t (id INT, v {column})", f"INSERT INTO t VALUES (1, NULL), (2, {blank}), (3, {filled})")
    for empty, expected in [(True, [1, 2]), (False, [3])]:
        where = [{"column": "v", "empty": empty}]
        assert ids(await db.ask({"d": {"table": "t"}}, [ENTRY | {"where": where}])) == expected
