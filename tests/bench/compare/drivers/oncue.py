"""oncue, with tokens, on SQLite or PostgreSQL (--dsn): a server and --workers agents, or --up for `oncue up`.

Processes are oncue's own `run:`, supervised and with their output stored. They leave no marks, so `latency` reads what
`date` printed from the run's output, and `chain` and `burst` take the stored finishing times.
Other jobs `call` the coroutine that the asyncio peers run, or with `--job app` are plain functions under `@app.task`.
--zones puts the schedules in that many time zones.
"""

import asyncio
import json
import math
import os
import subprocess
import sys
import threading
import zoneinfo
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import ClassVar

import psutil

from oncue import taskfile
from oncue.client import AsyncClient, Client
from tests.bench.compare import jobs
from tests.bench.compare.driver import main
from tests.bench.compare.peer import Peer, descendants, free_port, megabytes, wait_for_port

ONCUE = (sys.executable, "-m", "oncue.cli")
APP = "tests.bench.compare.drivers.oncue_app"
COMMANDS = {"true": [jobs.TRUE], "hop": [jobs.TRUE], "stamp": [jobs.DATE, "+%s%N"], "echo": "echo hello"}
CALLING = ("noop", "herd", "compute")  # the workloads whose agents need a module
RESULT = ' > "$ONCUE_RESULT"'
BATCH = 1000


def _task(kind, number=0):
    if kind in COMMANDS:
        # The peers' processes get an empty environment, and so load no locale.
        return {"run": COMMANDS[kind], "env": {"LC_ALL": "C"}, "params": {"number": number}, "overlap": "allow"}
    return {"call": f"{jobs.__name__}:run_job_async", "params": {"kind": kind, "number": number}, "overlap": "allow"}


def _terminal():
    """One whose screen is read as fast as it is written."""
    screen, terminal = os.openpty()
    threading.Thread(target=lambda: all(iter(lambda: os.read(screen, 1 << 16), b"")), daemon=True).start()
    return terminal


class Oncue(Peer):
    settings: ClassVar = {"slots": 0, "job": "call", "up": False, "zones": 1}  # 0 slots: the default

    async def open(self):
        args, port, data = self.args, free_port(), self.dir / "server"
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(Path.cwd())]))
        self.address, self.asked = f"127.0.0.1:{port}", 0
        self.work_options = ["--slots", args.slots] * bool(args.slots)
        self.work_options += ["--app", APP if args.job == "app" else jobs.__name__] * (args.workload in CALLING)
        options = ["--data-dir", data, "--listen", self.address, "--http", f"127.0.0.1:{free_port()}"]
        options += ["--timezone", "UTC", *["--database", args.dsn] * bool(args.dsn)]
        if args.up:
            (file := self.dir / "tasks.yaml").write_text("tasks: {hello: {run: echo hello}}")
            self.start(*ONCUE, "up", file, *options, *self.work_options, stdout=_terminal())
        else:
            self.start(*ONCUE, "server", *options)
        wait_for_port(port)
        while not (data / "admin.token").exists():
            await asyncio.sleep(0.01)
        self.admin = AsyncClient(self.address, token=(data / "admin.token").read_text(), retry_for=30)
        await self.apply({kind: _task(kind) for kind in ("noop", *COMMANDS)})
        await self.admin.set_user("bench", roles={"default": "operator"})
        self.token = (await self.admin.create_token(user="bench")).text
        self.client = AsyncClient(self.address, token=self.token)
        self.as_admin = os.environ | {"ONCUE_DATA_DIR": str(data)}
        if args.job == "app":
            subprocess.run([*ONCUE, "apply", "--app", APP], env=self.as_admin, stdout=sys.stderr, check=True)
            os.environ |= {"ONCUE_SERVER": self.address, "ONCUE_TOKEN": self.token}

    async def apply(self, tasks):
        await self.admin.apply(taskfile.parse(json.dumps({"tasks": tasks}).encode(), "bench.json").definitions)

    async def start_workers(self):
        for index in range(0 if self.args.up else self.args.workers):
            place = "--name", f"agent-{index}", "--state-dir", self.dir / f"agent-{index}"
            token = await self.admin.create_token(queues=["default"])
            self.start(*ONCUE, "agent", *place, *self.work_options, ONCUE_SERVER=self.address, ONCUE_TOKEN=token.text)
            while len(await self.admin.agents()) < index - 2:  # A few at a time.
                await asyncio.sleep(0.1)
        while len(await self.admin.agents()) < self.args.workers:
            await asyncio.sleep(0.05)

    def params(self):
        self.asked += 1
        return {"number": str(self.asked)}

    async def submit(self, kind):
        self.last = (await self.client.run(kind, params=self.params())).id

    async def submit_in_loop(self, kind, n):
        client = Client(self.address, token=self.token)
        for _ in range(n):
            client.run(kind, params=self.params())

    async def submit_many(self, kind, n):
        for start in range(0, n, BATCH):
            params = [self.params() for _ in range(min(BATCH, n - start))]
            if self.args.job == "app":
                self.last = (
                    import_module(APP)
                    .job.enqueue_many({"kind": kind, "number": int(one["number"])} for one in params)[-1]
                    .id
                )
            else:
                self.last = (await self.client.run_many(kind, params)).ids[-1]

    async def submit_chain(self, n):
        links = {f"hop{i}": _task("hop") | {"triggers": [{"after": f"hop{i - 1}"}]} for i in range(1, n)}
        await self.apply({"hop0": _task("hop")} | links)
        await self.client.run("hop0")

    async def wait(self, kind, n, deadline=math.inf):
        if kind not in COMMANDS:
            return await super().wait(kind, n, deadline)
        if kind == "hop" or deadline < math.inf:  # Triggers make these runs. Asking seldom does not disturb them.
            await asyncio.sleep(0.5)
            while not await self.recorded(n):
                await asyncio.sleep(0.25)
        await asyncio.sleep(0.005)  # as for a marks file
        return await self.client.wait(self.last)

    async def marks(self, kind, n, deadline=math.inf):
        marks = await super().marks(kind, n, deadline)
        if kind == "stamp":
            return [int(await self.client.output(self.last))]
        if kind in COMMANDS:
            return sorted(run.finished_at.timestamp() * 1e9 for run in await self.client.runs(limit=n) if run.ok)
        return marks

    async def recorded(self, n):
        # The server answers only with what is committed. Counting all n would take longer than running them, so
        # `details` looks for any that did not complete once the clock has stopped.
        return not await self.client.runs(status=("ready", "running"), limit=1)

    async def schedule(self, kind, n):
        zoneinfo.reset_tzpath([])  # The server goes by the package tzdata, which may be newer than the system's.
        zones = ["UTC", *sorted(zone for zone in zoneinfo.available_timezones() if "/" in zone)][: self.args.zones]

        def daily(zone):
            return {"at": f"{datetime.fromtimestamp(self.args.at, zoneinfo.ZoneInfo(zone)):%H:%M:%S}", "timezone": zone}

        triggers = [{"triggers": [{"schedule": daily(zone)}]} for zone in zones]
        await self.apply({f"s{i}": _task(kind, i) | triggers[i % len(zones)] for i in range(n)})

    async def workflow(self, tasks):
        await self.apply(tasks)
        await self.start_workers()
        first, *_, last = tasks

        async def run():
            chain = await self.client.wait_chain((await self.client.run(first)).id)
            return next(run.result for run in chain.runs if run.task == last)

        return run

    async def pipeline(self, n):
        tasks = {"step0": {"run": jobs.NEXT + RESULT, "params": {"N": 0}}}
        for i in range(1, n):
            before = f"step{i - 1}"
            tasks[f"step{i}"] = {"run": jobs.NEXT + RESULT, "inputs": {"N": before}, "triggers": [{"after": before}]}
        return await self.workflow(tasks)

    async def fanout(self, n):
        double = {"run": jobs.DOUBLE + RESULT, "each": {"in": list(range(n)), "as": "N"}}
        join = {"run": jobs.SUM + RESULT, "inputs": {"N": "double"}, "triggers": [{"after": "double"}]}
        return await self.workflow({"double": double, "join": join})

    async def fleet(self, n):
        self.args.workers = n
        await self.start_workers()
        command = [*ONCUE, "submit", "--each-agent", "--wait", "--", "printf", r"%s\n", "hello"]
        return lambda: subprocess.check_output(command, env=self.as_admin, text=True).count("] hello")

    async def details(self):
        if bad := await self.client.runs(status=("failed", "lost", "aborted", "cancelled"), limit=1):
            raise RuntimeError(f"a run is {bad[0].status}: {bad[0].reason}")
        if self.args.workload in ("noop", "spawn", "echo") and self.last != self.asked:
            raise RuntimeError(f"{self.last} runs were made of {self.asked}")
        if self.args.workload != "idle":
            return {}
        server = psutil.Process(self.processes[0].pid)
        parts = {"server": [server], "agent": [process for process in descendants() if process != server]}
        return {f"{name}_{kind}_mb": megabytes(part, kind) for name, part in parts.items() for kind in ("pss", "rss")}


if __name__ == "__main__":
    main(Oncue)
