"""The work. Every job appends to one journal, whose order the kernel settles and oncue has no part in."""

import json
import time
from contextlib import suppress
from typing import NamedTuple

from oncue.client import UnavailableError

QUEUES = ("wide", "brisk", "slow", "plain")

FUNCTIONS = """
import os, time
from oncue.agent.capture import variables

journal = os.open("journal", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

def note(N):
    run = variables()
    for mark in ("begin", "end"):
        os.write(journal, f"{mark} function {run['ONCUE_RUN_ID']} {run['ONCUE_ATTEMPT']} {N}\\n".encode())
    return N

def saga():
    run = variables()
    line = f"saga {run['ONCUE_RUN_ID']} {run['ONCUE_ATTEMPT']} {run['ONCUE_DUE_AT']}\\n"
    os.write(journal, f"begin {line}".encode())
    for page in range(60):
        print(*range(page * 500 + 1, page * 500 + 501), sep="\\n")
        time.sleep(0.25)
    os.write(journal, f"end {line}".encode())
"""
NOTE = 'note() { echo "$1 $ONCUE_TASK $ONCUE_RUN_ID $ONCUE_ATTEMPT ${N:-$ONCUE_DUE_AT}" >> journal; }'
TALK = "".join(f"{number}\n" for number in range(1, 3001)).encode()
# A command and a function that print for 15 s, so that most faults strike in the middle of one.
STORY = "for page in $(seq 0 59); do seq $((page * 500 + 1)) $((page * 500 + 500)); sleep 0.25; done"
TOLD = "".join(f"{number}\n" for number in range(1, 30001)).encode()
PRINTS = {"talk": TALK, "story": TOLD, "saga": TOLD}
# These have no retry and the default lease, which outlasts every fault.
ONE_CHANCE = ("once", "story", "saga")
# It outlasts its lease, so only being stopped in time keeps it from meeting the next.
LINGER = "echo $AGENT > holder; n=0; while [ $((n += 1)) -le 60 ] && [ ! -e calm ]; do sleep 0.5; note alive; done"

# A limit of two is two locks, of which a job must find one free.
ONE_OF_TWO = (
    "exec 7>> a.lock 8>> b.lock; flock -n 7 || flock -n 8 || { sleep 0.01; flock -n 7; } || note clash; sleep 0.2"
)
# So many starts in so many seconds. The second is always used up, and its span is longer than a failover.
RATES = {"rated": (10, 1), "paced": (3, 15)}
EVERY_SECOND = [{"schedule": {"every": "1s"}}]
ITEMS = ["a", "b", "c"]
FOLLOWERS = ("tail", "side", "join")  # One of each is in the chain of each completed `head`.

# The share of the runs that callers ask of each task.
SHARES = {
    "function": 0.68,
    "limited": 0.01,
    "rated": 0.01,
    "shell": 0.16,
    "once": 0.07,
    "head": 0.03,
    "talk": 0.02,
    "serial": 0.02,
}


def _shell(work=":", *, lock=None, part=False, **keys):
    # The kernel holds the lock until every process of the attempt is gone.
    alone = f"exec 9>> {lock}.lock; flock -n 9; [ $? != 1 ] || note clash; " if lock else ""
    named = 'N="${N:-$ONCUE_DUE_AT}/$ITEM"; ' if part else ""
    return {"run": f"{NOTE}; {named}{alone}note begin; {work}; note end", "queue": lock or "wide", **keys}


def task_file():
    asked = {"params": {"N": ""}}
    one_chance = {"retries": 0, "queue": "plain"}
    long_and_regular = {**one_chance, "triggers": [{"schedule": {"every": "4s"}}]}
    tasks = {
        "function": {"call": "functions:note", "queue": "wide", **asked},
        "shell": _shell(**asked),
        "once": _shell(**one_chance, **asked),
        "head": _shell(**asked),
        "tail": _shell(triggers=[{"after": "head"}], **asked),
        "side": _shell(part=True, each={"in": ITEMS, "at_once": 2}, triggers=[{"after": "head"}], **asked),
        "join": _shell(triggers=[{"all": [{"after": "tail"}, {"after": "side"}]}], **asked),
        "limited": _shell(ONE_OF_TWO, uses=["pair"], **asked),
        "rated": _shell(uses=["rated"], **asked),
        "paced": _shell(
            ONE_OF_TWO, uses=["pair", "paced"], queue="plain", lease="10s", overlap="skip", triggers=EVERY_SECOND
        ),
        "roll": _shell(
            f'[ "$ITEM" = "$AGENT" ] || note astray; {ONE_OF_TWO}',
            part=True,
            uses=["pair"],
            lock="roll",
            queue="wide",
            each={"of": "agents", "at_once": 1},
            overlap="skip",
            triggers=[{"schedule": {"every": "2s"}}],
        ),
        "talk": _shell("seq 1500; sleep 0.3; seq 1501 3000", **asked),
        "serial": _shell("sleep 0.02", lock="brisk", **asked),
        "linger": _shell(
            LINGER, lock="slow", retries=1, overlap="skip", triggers=[{"schedule": {"continuously": True}}]
        ),
        "rival": _shell(lock="slow", overlap="skip", triggers=[{"schedule": {"every": "3s"}}]),
        "story": _shell(STORY, **long_and_regular),
        "saga": {"call": "functions:saga", **long_and_regular},
        "tick": _shell(triggers=EVERY_SECOND),
        "tick-all": _shell(triggers=[{"schedule": {"every": "1s", "missed": "all"}}]),
    }
    queues = {
        "wide": {"concurrency": "unlimited", "lease": "10s"},
        "brisk": {"lease": "5s"},
        "slow": {"lease": "5s"},
        "plain": {"concurrency": "unlimited"},
    }
    defaults = {"retries": 30, "retry_delay": "0.01s", "overlap": "allow"}
    limits = {"pair": {"concurrency": 2}} | {task: {"rate": f"{most}/{span}s"} for task, (most, span) in RATES.items()}
    return json.dumps({"queues": queues, "limits": limits, "defaults": defaults, "tasks": tasks})


SCHEDULED = ("paced", "linger", "rival", "roll", "story", "saga", "tick", "tick-all")


class Line(NamedTuple):
    mark: str
    task: str
    run: int
    attempt: int
    note: str  # the caller's number, or a schedule's instant


def read_journal(folder):
    rows = map(str.split, (folder / "journal").read_text().splitlines())
    return [Line(mark, task, int(run), int(attempt), note) for mark, task, run, attempt, note in rows]


def ask(client, task, count, seconds, given_up):
    """Asks for runs at an even pace, repeating a failed call with its key. Gives the id answered to each number."""
    began, answers = time.monotonic(), {}
    while len(answers) < count and not given_up.wait(0.05):
        due = min(count, int(count * (time.monotonic() - began) / seconds), len(answers) + 500)
        numbers = [f"{task}-{number}" for number in range(len(answers), due)]
        while numbers and numbers[0] not in answers and not given_up.is_set():
            with suppress(UnavailableError):
                if len(numbers) == 1:
                    ids = [client.run(task, params={"N": numbers[0]}, key=numbers[0]).id]
                else:
                    ids = client.run_many(task, [{"N": number} for number in numbers], key=numbers[0]).ids
                answers.update(zip(numbers, ids, strict=True))
    return answers
