"""No scheduler: what the machine can do. One job is a commit to SQLite and then the job; many share its cores."""

import os
import sqlite3
from concurrent.futures import ProcessPoolExecutor

from tests.bench.compare.driver import main
from tests.bench.compare.jobs import run_job
from tests.bench.compare.peer import Peer

CORES = sorted(os.sched_getaffinity(0))


def _run_on(core, kind, n):
    os.sched_setaffinity(0, {core})
    for _ in range(n):
        run_job(kind)


class Machine(Peer):
    def start_workers(self):
        self.pool = ProcessPoolExecutor(len(CORES))  # multiprocessing.Pool would replace those that are ended.
        self.store = sqlite3.connect(self.dir / "jobs.db", isolation_level=None)
        self.store.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE jobs (kind)")

    def submit(self, kind):
        self.store.execute("INSERT INTO jobs VALUES (?)", [kind])
        run_job(kind)

    def submit_chain(self, n):
        for _ in range(n):
            self.submit("hop")

    def submit_many(self, kind, n):
        shares = [len(range(i, n, len(CORES))) for i in range(len(CORES))]
        list(self.pool.map(_run_on, CORES, [kind] * len(CORES), shares))

    def recorded(self, n):
        return True


if __name__ == "__main__":
    main(Machine)
