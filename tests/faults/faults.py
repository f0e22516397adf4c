"""The faults, and a seeded plan of them. Each lasts for its block."""

import itertools
import random
import re
import signal
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.supervisors import supervisors_in
from tests.support.waiting import wait_until


@contextmanager
def kill(site, part):
    part.kill()
    yield
    part.start(wait=False)


@contextmanager
def stop(site, part):
    part.process.terminate()
    part.process.wait(180)
    yield
    part.start(wait=False)


@contextmanager
def reload(site, part):
    # Before it has set its handlers, a SIGHUP would end it.
    wait_until(lambda: not part.alive or _handles_sighup(part.pid), 180)
    part.process.send_signal(signal.SIGHUP)
    yield


def _handles_sighup(pid):
    caught = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())[1]
    return int(caught, 16) & 1


@contextmanager
def kill_supervisor(site, part):
    wait_until(lambda: not part.alive or _handles_sighup(part.pid), 180)
    killed = supervisors_in(part.folder)
    for supervisor in killed:
        with suppress(psutil.NoSuchProcess):
            supervisor.kill()
    yield
    # If the agent were struck too before it has noticed, nothing would be left to stop the jobs.
    wait_until(lambda: not part.alive or set(supervisors_in(part.folder)) - set(killed), 180)


@contextmanager
def freeze(site, part):
    part.freeze()
    yield
    part.thaw()


@contextmanager
def cut_link(site, part):
    """A server's link is to the database, and an agent's are to the servers."""
    for link in site.links[part]:
        link.cut()
    yield
    for link in site.links[part]:
        link.cut()


@contextmanager
def drop_link(site, part):
    for link in site.links[part]:
        link.drop()
    yield
    for link in site.links[part]:
        link.mend()


@contextmanager
def restart(site, postgres):
    postgres.stop()
    yield
    postgres.start()


@contextmanager
def crash(site, postgres):
    postgres.stop(crash=True)
    yield
    postgres.start()


@contextmanager
def full_disk(site, part):
    if part is site.postgres:
        disk, unheard = site.disks[part], []
    else:
        # An agent writes to its spool only what it cannot deliver.
        disk, unheard = site.disks[part.name], site.links[part]
    disk.fill()
    for link in unheard:
        link.drop()
    yield
    for link in unheard:
        link.mend()
    disk.free()


# Whom it strikes, what it is, and the least and most seconds that it lasts. Leases here are 5 to 10 s.
DECK = [
    ("leader", kill, 0, 8),
    ("leader", freeze, 7, 11),
    ("leader", drop_link, 2, 10),
    ("leader", cut_link, 0, 1),
    ("leader", stop, 0, 2),
    ("database", crash, 0, 3),
    ("database", restart, 0, 3),
    ("database", full_disk, 2, 6),
    ("agent", kill, 0, 2),
    ("agent", kill, 5, 13),
    ("agent", reload, 0, 2),
    ("agent", kill_supervisor, 0, 1),
    ("agent", freeze, 1, 6),
    ("agent", freeze, 11, 17),
    ("agent", drop_link, 1, 6),
    ("agent", drop_link, 11, 17),
    ("agent", cut_link, 0, 1),
    ("agent", full_disk, 2, 8),
    ("standby", kill, 0, 8),
    ("standby", freeze, 1, 8),
]
# In a plan that is longer than one deck, agents take a larger share, or no server would ever be up.
AGENT_CARDS = [card for card in DECK if card[0] == "agent"]
# On SQLite there is one server, with no link to its database.
SQLITE_DECK = [card for card in DECK if card[0] == "leader" and card[1] in (kill, freeze, stop)] + AGENT_CARDS
SETTLING = 1.5  # a leader that is struck in its first moment has no work to lose


class Fault(NamedTuple):
    at: float
    target: str
    strike: Callable
    seconds: float

    @property
    def kind(self):
        return f"{self.target} {self.strike.__name__.replace('_', ' ')}"


class Struck(NamedTuple):
    """A fault as it happened."""

    kind: str
    name: str
    began: datetime
    ended: datetime


def plan(seed, count, seconds, agents, *, disks, deck=DECK):
    """Lists of faults. Those of one list follow each other, and the lists run side by side."""
    chance = random.Random(seed)
    cards = (card for card in itertools.cycle(deck + AGENT_CARDS) if disks or card[1] is not full_disk)
    hand = list(itertools.islice(cards, count))
    chance.shuffle(hand)
    turns = itertools.cycle(range(agents))
    dealt = defaultdict(list)
    for target, strike, least, most in hand:
        dealt[target, next(turns) if target == "agent" else 0].append((strike, chance.uniform(least, most)))
    lanes = []
    for (target, _), strikes in dealt.items():
        calm = max(0, seconds - sum(length for _, length in strikes))
        shares = [chance.uniform(0.3, 1) for _ in strikes]
        lane, at = [], 0
        for share, (strike, length) in zip(shares, strikes, strict=True):
            at += calm * share / (sum(shares) + 0.3)
            lane.append(Fault(at, target, strike, length))
            at += length
        lanes.append(lane)
    return lanes


def inflict(site, lane, began, say):
    for fault in lane:
        time.sleep(max(0, began + fault.at - time.monotonic()))
        with site.take(fault.target) as part:
            time.sleep(SETTLING if fault.target == "leader" else 0)
            name, began_at = getattr(part, "name", "PostgreSQL"), datetime.now(UTC)
            say(f"{fault.kind} for {fault.seconds:.1f} s: {name}")
            with fault.strike(site, part):
                time.sleep(fault.seconds)
            site.struck.append(Struck(fault.kind, name, began_at, datetime.now(UTC)))
