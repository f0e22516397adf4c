"""PgQueuer on asyncpg and uvloop. Needs --dsn.

--timers delayed: one-off delayed jobs, its promptest way. --timers cron: recurring schedules, declared in code.
"""

import time
from typing import ClassVar

import asyncpg
from pgqueuer import AsyncpgDriver, AsyncpgPoolDriver, PgQueuer, Queries

from tests.bench.compare.driver import main
from tests.bench.compare.jobs import run_job_async
from tests.bench.compare.peer import CALLERS, Peer, utc


class Pgqueuer(Peer):
    settings: ClassVar = {"batch": 10, "pool": 0, "timers": "delayed"}  # pool 0: one connection per worker

    async def open(self):
        size = CALLERS if self.args.workload == "submit" else 1
        self.pool = await asyncpg.create_pool(self.args.dsn, min_size=size, max_size=size, reset=keep_session)
        self.queries = Queries(AsyncpgPoolDriver(self.pool) if size > 1 else AsyncpgDriver(await self.pool.acquire()))
        await self.queries.install()

    def payload(self, kind, left=1):
        return f"{kind} {left} {next(self.numbers)}".encode()

    async def submit(self, kind):
        await self.queries.enqueue("job", self.payload(kind))

    async def submit_chain(self, n):
        await self.queries.enqueue("job", self.payload("hop", n))

    async def submit_many(self, kind, n):
        for start in range(0, n, 1000):
            size = min(1000, n - start)
            await self.queries.enqueue(["job"] * size, [self.payload(kind) for _ in range(size)], [0] * size)

    async def recorded(self, n):
        # A job's row is deleted in the transaction that logs its completion.
        return not await self.queries.driver.fetch("SELECT 1 FROM pgqueuer LIMIT 1")

    async def schedule(self, kind, n):
        if self.args.timers == "delayed":
            at, payloads = self.args.at, [self.payload(kind) for _ in range(n)]
            await self.queries.enqueue(["job"] * n, payloads, [0] * n, [utc(at) - utc(time.time())] * n)
            # The delay counts from the server's clock at insert; pin it to the exact second.
            await self.queries.driver.execute("UPDATE pgqueuer SET execute_after = $1", utc(at))
            await self.queries.driver.execute("VACUUM ANALYZE pgqueuer")

    async def work(self):
        if size := self.args.pool:
            pool = await asyncpg.create_pool(self.args.dsn, min_size=size, max_size=size, reset=keep_session)
            app = PgQueuer.from_asyncpg_pool(pool)
        else:
            app = PgQueuer.from_asyncpg_connection(await asyncpg.connect(self.args.dsn))

        @app.entrypoint("job")
        async def job(job):
            kind, left, number = job.payload.decode().split()
            await run_job_async(kind, number)
            if int(left) > 1:
                await app.queries.enqueue("job", self.payload(kind, int(left) - 1))

        async def tick(schedule):
            await run_job_async("noop")

        due = utc(self.args.at)
        for i in range(self.args.schedules if self.args.timers == "cron" else 0):
            app.schedule(f"s{i}", f"{due.minute} {due.hour} * * * {due.second}")(tick)
        await app.run(batch_size=self.args.batch)


async def keep_session(connection):
    """Skip asyncpg's reset query on release; it would double the round trips."""


if __name__ == "__main__":
    main(Pgqueuer)
