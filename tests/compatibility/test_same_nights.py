"""Healthy nights give the runs that they gave in 0.1.0, whose real engine plays the same random files."""

import json
import os
import subprocess
import sys
from random import Random

SCRIPT = """
import json, sys
from oncue import taskfile
from oncue.server.explain.simulate import simulate

START, MINUTE = 1_799_020_800_000_000, 60_000_000
for file, takes in json.load(sys.stdin):
    entries = simulate(
        taskfile.parse(json.dumps(file).encode(), "tasks.yaml").definitions,
        start=START, length=3 * 1440 * MINUTE, takes={name: n * MINUTE for name, n in takes.items()}, fails=(),
        events=[("go", START + (day * 1440 + 150) * MINUTE) for day in range(3)], timezone="UTC",
    )
    print(json.dumps(sorted((entry.at, entry.task) for entry in entries if entry.what == "started")))
"""


def random_night(random):
    tasks = {f"first{n}": [{"schedule": {"at": f"0{random.randint(1, 3)}:00"}}] for n in range(random.randint(1, 3))}
    tasks["on-event"] = [{"event": "go"}]
    for number in range(random.randint(3, 10)):
        members = [{"after": name} for name in random.sample(list(tasks), min(len(tasks), random.choice([1, 2, 2, 3])))]
        members += [{"event": "go"}] * (random.random() < 0.2)
        tasks[f"t{number}"] = [{"all": members}] if len(members) > 1 else members
    tasks["page"] = [{"after_failure": name} for name in tasks]
    file = {"tasks": {name: {"run": "x", "triggers": triggers} for name, triggers in tasks.items()}}
    return file, {name: random.randint(1, 20) for name in tasks}


def test_random_healthy_nights_start_the_same_runs_at_the_same_times(old):
    nights = json.dumps([random_night(Random(seed)) for seed in range(100)])

    def play(environment):
        command = [sys.executable, "-P", "-c", SCRIPT]
        done = subprocess.run(command, input=nights, env=os.environ | environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    before = play(old)
    assert play({}) == before and min(map(len, before)) >= 15
