"""1,000 HTTP watches read every 30 s, a tenth of them hanging: are the others read on time?

python -m tests.bench.watches [--watches 1000] [--every 30] [--rounds 3]
"""

import argparse
import json
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import redirect_stdout
from io import StringIO

import psutil

from tests.support.cluster import Cluster
from tests.support.services.web import Web
from tests.support.waiting import wait_until


def measure(cluster, web, count, every, rounds):
    asked = defaultdict(list)

    def answer(request):
        asked[request.route].append(time.monotonic())
        return "1"

    web.routes["/well/"] = answer
    web.routes["/hung/"] = lambda _: web.closing.wait() and None
    urls = [f"{web.url}/{'hung' if n % 10 == 0 else 'well'}/{n}" for n in range(count)]
    well = sum("/well/" in url for url in urls)
    tasks = {
        f"t{n}": {"run": "true", "triggers": [{"watch": {"http": url, "every": f"{every}s"}}]}
        for n, url in enumerate(urls)
    }
    agent, server = psutil.Process(cluster.add_agent().pid), psutil.Process(cluster.server.pid)

    began = time.monotonic()
    cluster.apply(json.dumps({"tasks": tasks}))
    wait_until(lambda: len(asked) == well, timeout=every * 4)
    first_round = time.monotonic() - began
    agent.cpu_percent(), server.cpu_percent()
    threads = 0
    for _ in range(every * rounds + 1):
        time.sleep(1)
        threads = max(threads, agent.num_threads())
    # Each reading against its watch's own grid, which starts at the earliest that any reading implies.
    offsets = [[at - turn * every for turn, at in enumerate(times)] for times in list(asked.values())]
    late = sorted(offset - min(one) for one in offsets for offset in one[1:])
    return {
        "watches": count,
        "hanging": count - well,
        "first_round_s": round(first_round, 1),
        "turns_missed": sum(max(rounds + 1 - len(one), 0) for one in offsets),
        "late_p50_ms": round(statistics.median(late) * 1000, 1),
        "late_p99_ms": round(late[len(late) * 99 // 100] * 1000, 1),
        "late_max_ms": round(late[-1] * 1000, 1),
        "agent_cpu_percent": agent.cpu_percent(),
        "server_cpu_percent": server.cpu_percent(),
        "agent_threads": threads,
        "agent_mb": agent.memory_info().rss >> 20,
        "runs": len(cluster.client.runs()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"--watches": 1000, "--every": 30, "--rounds": 3}.items():
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    with redirect_stdout(StringIO()), tempfile.TemporaryDirectory() as folder, Web() as web, Cluster(folder) as cluster:
        cluster.add_server()
        figures = measure(cluster, web, options.watches, options.every, options.rounds)
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
