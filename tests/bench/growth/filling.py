"""Makes millions of runs in seconds, by copying real ones inside the store while its server is stopped."""

from itertools import groupby

import sqlalchemy

from oncue.server.store import failed_chains, search
from oncue.server.store.store import FILE_NAME
from oncue.server.store.tables import runs

STEP = 500_000  # microseconds between two runs of a history
TIMES = ("due_at", "created_at", "started_at", "finished_at")
# The columns and indexes are read from the store, since an earlier release may have made it.
INDEXES = {
    "sqlite": "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = 'runs'",
    "postgresql": "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = 'runs' AND indexname <> 'runs_pkey'",
}


def copy_runs(cluster, first, last, total, *, as_history=False, own=None):
    """Repeats the runs with ids from `first` to `last`, the newest that there are, until there are `total` in all.

    With `as_history` all runs are spread over the past, in the order of their ids. `own` takes the id of a
    copy, and gives the columns in which it differs.
    """
    cluster.server.stop()
    url = cluster.database.replace("postgresql:", "postgresql+psycopg:")
    engine = sqlalchemy.create_engine(url or f"sqlite:///{cluster.server.folder / FILE_NAME}")
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:

        def execute(*statements):
            return [connection.execute(sqlalchemy.text(statement)) for statement in statements][-1]

        columns = [column["name"] for column in sqlalchemy.inspect(connection).get_columns("runs")]
        values = {name: f't."{name}"' for name in columns} | {"id": "n"}
        shifts = {"not_before": "n * 1000", "chain_id": "n - t.id"}
        shifts |= dict.fromkeys(TIMES if as_history else (), f"(n - {total}) * {STEP}")
        for name in shifts.keys() & values.keys():
            values[name] = f"CASE t.{name} WHEN 0 THEN 0 ELSE t.{name} + {shifts[name]} END"
        ids = f"""WITH RECURSIVE ids(n) AS
            (SELECT CAST({last + 1} AS BIGINT) UNION ALL SELECT n + 1 FROM ids WHERE n < {total})"""
        models = f"ids CROSS JOIN runs t WHERE t.id = {first} + (n - {first}) % {last - first + 1}"

        if not url:
            execute("PRAGMA journal_mode = OFF", "PRAGMA cache_size = -3000000", "PRAGMA temp_store = MEMORY")
        indexes = dict(execute(INDEXES[engine.name]).all())
        execute(
            *(f"DROP INDEX {name}" for name in indexes),
            f"{ids} INSERT INTO runs SELECT {', '.join(values.values())} FROM {models}",
            f"UPDATE settings SET value = '{total + 1}' WHERE name = 'next_id:runs'",
        )
        if own:
            changing = runs.update().where(runs.c.id == sqlalchemy.bindparam("copy"))
            execute("BEGIN")
            for _, rows in groupby(sorted(({"copy": n} | own(n) for n in range(last + 1, total + 1)), key=len), len):
                connection.execute(changing, list(rows))
            execute("COMMIT")
        if as_history:
            moving = ", ".join(f"{name} = {values[name].replace('(n -', '(t.id -')}" for name in TIMES)
            execute(f"UPDATE runs AS t SET {moving} WHERE t.id <= {last}")
        execute(*indexes.values())
        if sqlalchemy.inspect(connection).has_table("run_params"):  # The server would have indexed them as they came.
            execute("DELETE FROM run_params", f"DELETE FROM settings WHERE name = '{search.INDEXED_UNTIL}'")
            with engine.connect() as reading:
                keys, _ = search.params_to_index(reading, 1, last)
                suspects = failed_chains.suspects(reading, range(1, total + 1))
            failed_chains.add_suspects(suspects, connection)
            for run_id, digest in keys:
                step = last - first + 1 if run_id >= first else total
                copies = f"WITH RECURSIVE ids(n) AS (SELECT {run_id} UNION ALL SELECT n + {step} FROM ids WHERE n <= "
                execute(f"{copies} {total - step}) INSERT INTO run_params SELECT n, {digest} FROM ids")
            execute(f"INSERT INTO settings VALUES ('{search.INDEXED_UNTIL}', '{total + 1}')")
        # PostgreSQL would have vacuumed a table that grew slowly.
        execute("VACUUM ANALYZE" if url else "PRAGMA journal_mode = WAL")
        if (stored := execute("SELECT count(*) FROM runs").scalar()) != total:
            raise RuntimeError(f"the store holds {stored} runs, not {total}")
    engine.dispose()
