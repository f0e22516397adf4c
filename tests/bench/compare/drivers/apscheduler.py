"""APScheduler 3 with the SQLAlchemy job store, on SQLite in WAL mode.

A store cannot be shared between processes, so the client calls the scheduler process
over a Unix socket. A one-off job is deleted when it is dispatched and its completion
is never stored, so "recorded" only means that the store is empty.
"""

import sqlite3
import time
from multiprocessing.connection import Client, Listener
from typing import ClassVar

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler

from tests.bench.compare.driver import main
from tests.bench.compare.jobs import run_job
from tests.bench.compare.peer import Peer, utc

scheduler = BackgroundScheduler()


def job(kind, left):
    run_job(kind)
    if left > 1:
        scheduler.add_job(job, args=(kind, left - 1))


def serve(connection):
    while True:
        kind, left, copies = connection.recv()
        for _ in range(copies):
            scheduler.add_job(job, args=(kind, left))
        connection.send(None)


class Apscheduler(Peer):
    settings: ClassVar = {"threads": 10}
    connection = None

    def start_scheduler(self, paused):
        self.store = SQLAlchemyJobStore(f"sqlite:///{self.dir / 'jobs.db'}")
        # By default it drops a job that is a second late.
        scheduler.configure(timezone="UTC", job_defaults={"misfire_grace_time": None})
        scheduler.add_jobstore(self.store)
        scheduler.add_executor(ThreadPoolExecutor(self.args.threads))
        scheduler.start(paused=paused)

    def open(self):
        # WAL mode persists in the file; synchronous stays FULL.
        sqlite3.connect(self.dir / "jobs.db").execute("PRAGMA journal_mode=WAL").connection.close()
        self.start_scheduler(paused=True)  # only to fill and inspect the store

    def request(self, *message):
        while not self.connection:
            try:
                self.connection = Client(str(self.dir / "rpc"))
            except OSError:
                time.sleep(0.005)
        self.connection.send(message)
        self.connection.recv()

    def submit(self, kind):
        self.request(kind, 1, 1)

    def submit_chain(self, n):
        self.request("hop", n, 1)

    def submit_many(self, kind, n):
        self.request(kind, 1, n)

    def recorded(self, n):
        return self.store.get_next_run_time() is None

    def schedule(self, kind, n):
        due = utc(self.args.at)
        for _ in range(n):
            scheduler.add_job(job, "cron", (kind, 1), hour=due.hour, minute=due.minute, second=due.second)

    def work(self):
        self.start_scheduler(paused=False)
        with Listener(str(self.dir / "rpc")) as listener:
            serve(listener.accept())


if __name__ == "__main__":
    main(Apscheduler)
