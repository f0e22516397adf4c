"""The steps of a warehouse night, on CSV files and SQLite. What a step returns is its run's result."""

import csv
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

SOURCES, OUT = Path("sources"), Path("out")
STAGED, DATABASE = OUT / "staged", OUT / "warehouse.db"


def discover() -> object:
    STAGED.mkdir(parents=True, exist_ok=True)
    tables = sorted(path.stem for path in SOURCES.glob("*.csv"))
    print(f"the night of {os.environ['ONCUE_DUE_AT']} has {len(tables)} tables")
    return {"tables": tables}


def backup() -> None:
    with closing(sqlite3.connect(DATABASE)) as database, closing(sqlite3.connect(OUT / "backup.db")) as copy:
        database.backup(copy)
    print("backed up the warehouse")


def load() -> object:
    table = os.environ["TABLE"]
    if (SOURCES / f"{table}.lock").exists():
        sys.exit(f"the source system has locked {table}")
    shutil.copy(SOURCES / f"{table}.csv", STAGED)
    rows = len(read_staged(table))
    print(f"loaded {rows} rows")
    return {"table": table, "rows": rows}


def check() -> object:
    counts = json.loads(os.environ["COUNTS"])
    if empty := [count["table"] for count in counts if not count["rows"]]:
        sys.exit(f"there are no rows in {', '.join(empty)}")
    rows = sum(count["rows"] for count in counts)
    print(f"{len(counts)} tables have {rows} rows")
    return {"rows": rows}


def publish() -> None:
    with closing(sqlite3.connect(DATABASE)) as database, database:
        for table in json.loads(os.environ["TABLES"]):
            name = '"' + table.replace('"', '""') + '"'
            database.execute(f"CREATE TABLE IF NOT EXISTS {name} (id INTEGER PRIMARY KEY, name TEXT, amount REAL)")
            database.executemany(f"INSERT OR REPLACE INTO {name} VALUES (?, ?, ?)", read_staged(table))
    print(f"published {os.environ['ROWS']} rows")


def close() -> None:
    with closing(sqlite3.connect(DATABASE)) as database:
        (total,) = database.execute("SELECT sum(amount) FROM orders").fetchone()
    (OUT / "close.txt").write_text(f"{os.environ['ONCUE_DUE_AT']} {total:.2f}\n")
    print(f"closed the month with orders of {total:.2f}")


def page() -> None:
    for task, run in json.loads(Path(os.environ["ONCUE_UPSTREAM"]).read_bytes()).items():
        print(f"wake up: run {run['id']} of {task} {run['status']}: {run['reason']}")


def read_staged(table: str) -> list[list[str]]:
    with (STAGED / f"{table}.csv").open(encoding="utf-8", newline="") as file:
        return [row for row in csv.reader(file) if row][1:]


if __name__ == "__main__":
    steps = {step.__name__: step for step in (discover, backup, load, check, publish, close, page)}
    if result := steps[sys.argv[1]]():
        Path(os.environ["ONCUE_RESULT"]).write_text(json.dumps(result))
