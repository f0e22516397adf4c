"""The command line of a driver. It runs one workload, prints a line of JSON, and leaves no process behind."""

import argparse
import contextlib
import ctypes
import inspect
import json
import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path

import psutil
import uvloop

from tests.bench.compare.peer import call, descendants
from tests.bench.compare.workloads import WORKLOADS

PR_SET_CHILD_SUBREAPER = 36


def _parse(peer_class):
    about = sys.modules[peer_class.__module__].__doc__
    parser = argparse.ArgumentParser(description=about, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--n", type=int, help="samples, jobs or schedules")
    parser.add_argument("--dsn", help="the URL of an empty PostgreSQL database")
    parser.add_argument("--lead", type=float, default=5, help="seconds for setting up before schedules are due")
    parser.add_argument("--repeats", type=int, default=5, help="of a workflow; the median counts")
    parser.add_argument("--limit", type=int, default=90, help="give up after this many seconds")
    for name, value in ({"workers": 1} | peer_class.settings).items():
        kind = {"action": "store_true"} if value is False else {"type": type(value), "default": value}
        parser.add_argument(f"--{name}", **kind)
    args = parser.parse_args(namespace=argparse.Namespace(schedules=0, at=0))
    args.n = args.n or inspect.signature(WORKLOADS[args.workload]).parameters["n"].default
    return args


def _watch(peer):
    while not (ended := [process for process in peer.processes if process.poll() is not None]):
        time.sleep(0.5)
    if peer.processes:
        print(f"{ended[0].args} ended with code {ended[0].returncode}", file=sys.stderr)
        os.kill(os.getpid(), signal.SIGTERM)


def _end_processes(peer):
    peer.processes.clear()
    while processes := descendants():
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(processes, timeout=1)


async def _measure(peer):
    await call(peer.open)
    figures = await WORKLOADS[peer.args.workload](peer, peer.args.n)
    return {"n": peer.args.n} | figures | await call(peer.details)


def main(peer_class):
    if worker_args := os.environ.pop("BENCH_WORKER", None):
        peer = peer_class(argparse.Namespace(**json.loads(worker_args)))
        return uvloop.run(peer.work()) if inspect.iscoroutinefunction(peer.work) else peer.work()

    args, code = _parse(peer_class), 0
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # Daemons stay descendants, to be weighed and ended.
    for number in (signal.SIGALRM, signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(f"stopped by {signal.Signals(number).name}"))
    signal.alarm(args.limit)
    with tempfile.TemporaryDirectory(prefix="oncue-bench-") as args.dir:
        Path(args.dir, "marks").touch()
        os.environ |= {"BENCH_MARKS": os.path.join(args.dir, "marks"), "PYTHONDONTWRITEBYTECODE": ""}
        peer = peer_class(args)
        threading.Thread(target=_watch, args=(peer,), daemon=True).start()
        try:
            print(json.dumps(uvloop.new_event_loop().run_until_complete(_measure(peer))), flush=True)
        except BaseException:
            traceback.print_exc()
            code = 1
        _end_processes(peer)
    os._exit(code)  # Clients would wait for servers that have gone.
