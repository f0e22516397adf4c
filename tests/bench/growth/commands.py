"""How long short commands take, against a Python that only imports grpc."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from tests.bench import rig
from tests.bench.growth import ratio

ONCUE = Path(sys.executable).with_name("oncue")
COMMANDS = {
    "oncue runs": ([ONCUE, "runs"], 2),
    "oncue fire": ([ONCUE, "fire", "hello"], 2),
    "importing Client": ([sys.executable, "-c", "from oncue.client import Client"], 1.5),
}


def measure(scale, postgres):
    with rig.serving(postgres) as cluster:
        cluster.client.apply(rig.definitions(tasks={"hello": {"run": "true", "triggers": [{"event": {}}]}}))
        cluster.client.run_many("hello", [None] * 100)
        # An installed package has its bytecode.
        env = cluster.environment(ONCUE_DATA_DIR=cluster.server.folder, PYTHONDONTWRITEBYTECODE="")
        run = partial(subprocess.run, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=True)
        commands = [[sys.executable, "-c", "import grpc"], *(command for command, _ in COMMANDS.values())]
        floor, *times = rig.medians_in_turn([partial(run, one) for one in commands], max(5, round(30 * scale)))
        for (name, (_, must)), seconds in zip(COMMANDS.items(), times, strict=True):
            yield ratio(name, floor, seconds, must)
