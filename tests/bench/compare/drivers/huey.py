"""Huey on SQLite (WAL, fsync on).

Huey deletes a task when a worker takes it; the stored result counts as the completion
record. Its periodic tasks live in code and are checked once a minute, so `herd` and
`idle` use delayed tasks instead.
"""

from typing import ClassVar

from huey import SqliteHuey

from tests.bench.compare.driver import main
from tests.bench.compare.jobs import run_job
from tests.bench.compare.peer import Peer, utc


class Huey(Peer):
    settings: ClassVar = {"concurrency": 1, "pool": "thread", "poll": 0.1, "longest_poll": 10.0}

    def open(self):
        self.huey = SqliteHuey(filename=str(self.dir / "huey.db"), fsync=True, timeout=60)

        @self.huey.task(name="job")
        def job(kind, number, previous=None):
            run_job(kind, number)
            return True

        self.job = job

    def submit(self, kind):
        self.job(kind, next(self.numbers))

    def submit_chain(self, n):
        task = self.job.s("hop", 0)
        for number in range(1, n):
            task.then(self.job, "hop", number)
        self.huey.enqueue(task)

    def recorded(self, n):
        return self.huey.result_count() >= n

    def schedule(self, kind, n):
        for number in range(n):
            self.huey.add_schedule(self.job.s(kind, number, eta=utc(self.args.at)))

    def work(self):
        self.open()
        self.huey.create_consumer(
            workers=self.args.concurrency,
            worker_type=self.args.pool,
            initial_delay=self.args.poll,
            max_delay=self.args.longest_poll,
        ).run()


if __name__ == "__main__":
    main(Huey)
