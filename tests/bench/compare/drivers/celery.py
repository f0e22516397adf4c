"""Celery on Redis, with no result store. Needs `redis-server` on PATH.

So that it loses no job, Redis syncs each write and a job is acknowledged when it has ended.
"""

from typing import ClassVar

import celery
import redis

from tests.bench.compare.driver import main
from tests.bench.compare.jobs import run_job
from tests.bench.compare.peer import Peer, free_port, wait_for_port


class Celery(Peer):
    settings: ClassVar = {"pool": "prefork", "prefetch": 4}

    def connect(self):
        self.app = celery.Celery("bench", broker=f"redis://127.0.0.1:{self.args.port}")
        self.app.conf.update(task_acks_late=True, worker_prefetch_multiplier=self.args.prefetch)
        self.job = self.app.task(name="job", ignore_result=True)(run_job)

    def open(self):
        self.args.port = free_port()
        self.start(
            *("redis-server", "--bind", "127.0.0.1", "--port", self.args.port, "--dir", self.dir),
            *("--loglevel", "warning", "--appendonly", "yes", "--appendfsync", "always"),
        )
        wait_for_port(self.args.port)
        self.connect()
        self.redis = redis.Redis("127.0.0.1", self.args.port)

    def submit(self, kind):
        self.job.delay(kind, next(self.numbers))

    def submit_chain(self, n):
        celery.chain(self.job.si("hop", number) for number in range(n)).delay()

    def submit_many(self, kind, n):
        with self.app.producer_or_acquire() as producer:
            for number in range(n):
                self.job.apply_async((kind, number), producer=producer)

    def recorded(self, n):
        return not self.redis.exists("celery", "unacked")

    def work(self):
        self.connect()
        alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        name = f"--hostname=w{self.args.index}@localhost"
        return self.app.start(["--quiet", "worker", "--loglevel=ERROR", name, f"--pool={self.args.pool}", *alone])


if __name__ == "__main__":
    main(Celery)
