"""The files and items that release 0.1.0 kept inside a trigger's state become rows."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

from oncue.server.engine.memory import Recent
from oncue.server.engine.watches import ledgers
from oncue.server.runtime.loading import load_state

SAVED = Path(__file__).parent / "released/0.1.0"


def test_a_watch_of_the_first_release_keeps_what_it_knew(tmp_path, open_store):
    files = {"files": {"/in/a": "1:1 x", "/in/b": "2:2"}, "owed": {"/in/b": 7, "/in/gone": 7}}
    items = {"recent": [{"row v1": 41}, 40, 0]}
    for name, lists in [("files", files), ("items", items)]:
        (tmp_path / name).mkdir()
        with closing(sqlite3.connect(tmp_path / name / "oncue.db")) as old, old:
            old.executescript((SAVED / "store.sql").read_text())
            [(extra,)] = old.execute("SELECT extra FROM trigger_states WHERE task = 'watched'")
            old.execute(
                "UPDATE trigger_states SET extra = ? WHERE task = 'watched'", [json.dumps(json.loads(extra) | lists)]
            )
        state = open_store(name).read(lambda connection: load_state(connection, "UTC", Mock()))
        [seen] = [trigger.seen for trigger in state.tasks["watched"].triggers]
        ledger = ledgers.of(state, seen.views[0])
        assert seen.views[0].agent == json.loads(extra)["agent"] and state.next_id("watch_views") > seen.views[0].id
        if name == "files":
            assert (ledger.versions, ledger.owed) == (files["files"], files["owed"])
            ledgers.delete(state, seen.views[0].id)
            with closing(sqlite3.connect(tmp_path / name / "oncue.db")) as new:
                assert set(new.execute("SELECT view_id, digest FROM watch_items")) == set(
                    state.changes.rows["watch_items"]
                )
        else:
            assert (ledger.versions, seen.recent) == ({"row v1": "41"}, Recent(40, 0))
