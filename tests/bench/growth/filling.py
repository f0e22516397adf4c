"""Makes millions of runs in seconds, by copying real ones inside the store while its server is stopped."""

from itertools import groupby

import sqlalchemy

from oncue.server.store.store import FILE_NAME
from oncue.server.store.tables import runs

STEP = 500_000  # microseconds between two runs of a history
TIMES = ("due_at", "created_at", "started_at", "finished_at")


def copy_runs(cluster, first, last, total, *, as_history=False, own=None):
    """Repeats the runs with ids from `first` to `last`, the newest that there are, until there are `total` in all.

    With `as_history` all runs are spread over the past, in the order of their ids. `own` takes the id of a
    copy, and gives the columns in which it differs.
    """
    values = {column.name: f't."{column.name}"' for column in runs.c} | {"id": "n"}
    values["not_before"] = "CASE t.not_before WHEN 0 THEN 0 ELSE t.not_before + n * 1000 END"
    earlier = {name: f"CASE t.{name} WHEN 0 THEN 0 ELSE t.{name} - ({total} - n) * {STEP} END" for name in TIMES}
    copying = f"""
        WITH RECURSIVE ids(n) AS (SELECT CAST({last + 1} AS BIGINT) UNION ALL SELECT n + 1 FROM ids WHERE n < {total})
        INSERT INTO runs SELECT {", ".join((values | earlier if as_history else values).values())}
        FROM ids CROSS JOIN runs t WHERE t.id = {first} + n % {last - first + 1}"""
    moving = ", ".join(f"{name} = {value.replace('- n)', '- t.id)')}" for name, value in earlier.items())

    cluster.server.stop()
    url = cluster.database.replace("postgresql:", "postgresql+psycopg:")
    engine = sqlalchemy.create_engine(url or f"sqlite:///{cluster.server.folder / FILE_NAME}")
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:

        def execute(*statements):
            for statement in statements:
                connection.execute(sqlalchemy.text(statement))

        if not url:
            execute("PRAGMA journal_mode = OFF", "PRAGMA cache_size = -1000000", "PRAGMA temp_store = MEMORY")
        for index in runs.indexes:
            index.drop(connection)
        execute(copying, f"UPDATE settings SET value = '{total + 1}' WHERE name = 'next_id:runs'")
        if own:
            changing = runs.update().where(runs.c.id == sqlalchemy.bindparam("copy"))
            execute("BEGIN")
            for _, rows in groupby(sorted(({"copy": n} | own(n) for n in range(last + 1, total + 1)), key=len), len):
                connection.execute(changing, list(rows))
            execute("COMMIT")
        if as_history:
            execute(f"UPDATE runs AS t SET {moving} WHERE t.id <= {last}")
        for index in runs.indexes:
            index.create(connection)
        # PostgreSQL would have vacuumed a table that grew slowly.
        execute("VACUUM ANALYZE runs" if url else "PRAGMA journal_mode = WAL")
        if (stored := connection.scalar(sqlalchemy.func.count(runs.c.id))) != total:
            raise RuntimeError(f"the store holds {stored} runs, not {total}")
    engine.dispose()
