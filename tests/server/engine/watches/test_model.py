"""Seeded histories of files, runs, edits, restarts and agents, judged only by what the jobs were given."""

from collections import Counter
from itertools import count
from random import Random

import pytest

from oncue.server.engine.queues import pausing
from oncue.server.engine.statuses import COMPLETED, DISABLED, FAILED, OPEN
from oncue.server.times import SECOND
from oncue.v1.reading_pb2 import Listing, Reading
from tests.support.rig import Rig

AGENTS = ("a", "b", "c")
FILE = """
tasks:
  job:
    run: x
    {overlap}
    triggers: [{{name: {name}, watch: {{folder: {{path: /in, pattern: {patterns}}}, every: {every}s}}}}]
"""


class World:
    """`layout` is one share that the agents recognise, one that they do not, or a folder for each."""

    def __init__(self, seed, layout):
        self.random, self.layout, self.numbers = Random(seed), layout, count(1)
        self.rig = Rig(slots=0)
        self.folders = {self.folder_of(agent): {} for agent in AGENTS}  # each file's signature and ctime
        self.writes, self.done, self.owed, self.given = Counter(), Counter(), {}, {}
        self.overlap = self.random.choice(["", "overlap: wait", "overlap: allow", "overlap: skip"])
        self.is_wide, self.name = False, "first"
        for folder in self.folders.values():
            folder |= {path: (f"{next(self.numbers)}:1", 1) for path in ("/in/old.csv", "/in/old.txt")}
        self.rig.connect("a")
        self.apply()

    def folder_of(self, agent):
        return agent if self.layout == "own" else "share"

    def apply(self):
        patterns = ["*.csv", "*.txt"] if self.is_wide else ["*.csv"]
        every = self.random.randint(1, 2)
        self.rig.apply(FILE.format(overlap=self.overlap, name=self.name, patterns=patterns, every=every))

    def step(self, action, *arguments):
        self.rig.wait(SECOND)
        self.note_starts()
        action(*arguments)
        self.note_starts()

    def note_starts(self):
        for run in self.rig.running:
            if run.id not in self.given:
                paths = self.rig.attachment(run, "files").decode().split()
                self.given[run.id] = {(self.folder_of(run.agent), path) for path in paths}, next(self.numbers)

    def write(self, folder=None, path=None):
        folder = folder or self.random.choice(list(self.folders))
        path = path or f"/in/{self.random.randrange(6)}.{self.random.choice(['csv', 'txt'])}"
        self.folders[folder][path] = f"{next(self.numbers)}:1", self.rig.state.now
        self.writes[folder, path] += 1
        if self.is_wide or path.endswith(".csv"):
            self.owed[folder, path] = next(self.numbers)

    def remove(self):
        folder = self.random.choice(list(self.folders))
        path = self.random.choice(list(self.folders[folder]) or [""])
        self.folders[folder].pop(path, None)
        self.owed.pop((folder, path), None)

    def read(self):
        if agent := self.rig.watch("job").agent:
            folder = self.folders[self.folder_of(agent.id)]
            paths = sorted(path for path in folder if self.is_wide or path.endswith(".csv"))
            listing = Listing(root="/in", place="share" if self.layout == "share" else agent.id)
            listing.files.update({path: folder[path][0] for path in paths})
            listing.changed_micros.extend(folder[path][1] for path in paths)
            self.rig.report("job", Reading(listing=listing))

    def fail_to_read(self):
        if self.rig.watch("job").agent:
            self.rig.read("job", error="the mount has gone")

    def finish(self, status=None):
        if reachable := [run for run in self.rig.running if run.agent in self.rig.hellos]:
            run = self.rig.finish(self.random.choice(reachable), status or self.random.choice([COMPLETED, FAILED]))
            files, started = self.given[run.id]
            for file in files if run.status == COMPLETED else ():
                self.done[file] += 1
                assert self.done[file] <= self.writes[file], f"{file} was done more often than it was written"
                if self.owed.get(file, started) < started:
                    del self.owed[file]

    def change_pattern(self):
        self.is_wide = not self.is_wide
        self.owed = {file: when for file, when in self.owed.items() if file[1].endswith(".csv")}
        self.apply()

    def rename(self):
        self.name = self.random.choice(["first", "second"])
        self.apply()

    def switch_queue(self, state=None):
        queue = self.rig.state.queues["default"]
        pausing.set_state(self.rig.state, queue, state or self.random.choice([OPEN, OPEN, DISABLED]))
        self.rig.commit()

    def come_or_go(self):
        agent = self.random.choice(AGENTS)
        (self.rig.vanish if agent in self.rig.hellos else self.rig.connect)(agent)
        self.rig.wait(self.random.choice([1, 20]) * SECOND)

    def drain(self, agent):
        """Has one agent read alone. A last file brings along those of failed runs."""
        for other in AGENTS:
            self.step(self.rig.connect, other)
        self.finish_all()
        for other in sorted(set(AGENTS) - {agent}):
            self.rig.vanish(other)
        self.rig.wait(20 * SECOND)
        self.write(self.folder_of(agent), f"/in/last-{agent}.csv")
        self.step(self.read)
        self.finish_all()

    def finish_all(self):
        while self.rig.running:
            self.step(self.finish, COMPLETED)


@pytest.mark.parametrize("layout", ["share", "unrecognised share", "own"])
@pytest.mark.parametrize("seed", range(25))
def test_every_change_of_a_file_is_done_once(seed, layout):
    world = World(seed, layout)
    often = [world.write, world.read, world.finish] * 4 + [world.come_or_go] * 2
    seldom = [world.remove, world.fail_to_read, world.change_pattern, world.rename, world.switch_queue]
    for _ in range(120):
        world.step(world.random.choice([*often, *seldom, world.rig.restart]))
    world.switch_queue(OPEN)
    for agent in AGENTS:
        world.drain(agent)
    assert world.done and not world.owed
    stored = {(row[0], row[2]) for row in world.rig.tables["watch_items"].values()}
    ledgers = world.rig.state.ledgers.items()
    assert stored == {(view, path) for view, ledger in ledgers for path in ledger.versions | ledger.owed}
