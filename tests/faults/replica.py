"""Fails over between two PostgreSQL servers under load: python -m tests.faults.replica --help"""

import argparse
import itertools
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path

# Before gRPC is imported: with its fork handlers, a PostgreSQL that is started as another user may die at once.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
import psutil
from sqlalchemy import make_url

from oncue.client import UnavailableError
from tests.faults.faults import Fault
from tests.faults.site import Site
from tests.faults.trial import put_through
from tests.support.services.postgres import Postgres
from tests.support.services.proxy import Proxy
from tests.support.waiting import wait_until

ROUND = 30  # seconds


class Member(Postgres):
    """Servers reach it through `front`, and its replica through `feed`."""

    def follow(self, primary):
        """Starts as a fresh copy of the primary."""
        shutil.rmtree(self.folder / "data")
        source = primary.url(port=primary.feed.port)
        command = [self._bin / "pg_basebackup", "-D", "data", "-d", source, "-R", "-c", "fast", "--no-sync"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **self._as)
        self.start()
        wait_until(lambda: primary.execute("SELECT 1 FROM pg_stat_replication WHERE state = 'streaming'"))

    def kill(self):
        main = psutil.Process(self.process.pid)
        main.suspend()
        for process in (*main.children(), main):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()


class ReplicatedSite(Site):
    def __init__(self, folder, *, synchronous):
        super().__init__(folder, agents=2)
        self.pauses = defaultdict(list)
        self._synchronous = synchronous

    def _open_database(self):
        self.postgres, self.replica = self._members = [self.enter_context(Member(fsync=True)) for _ in range(2)]
        for member in self._members:
            member.front, member.feed = (self.enter_context(Proxy(member.port)) for _ in range(2))
        self.database = make_url(self.postgres.create_database()).database
        if self._synchronous:
            self.postgres.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
            self.postgres.execute("SELECT pg_reload_conf()")
        self.replica.stop()
        self.replica.follow(self.postgres)

    def _link_to_database(self):
        hosts = ",".join(f"127.0.0.1:{member.front.port}" for member in self._members)
        return f"postgresql://{Member.user}:{Member.password}@{hosts}/{self.database}", []

    def fail_over(self, kind):
        """The old primary comes back as the replica, since commits wait until there is one."""
        old, new = self.postgres, self.replica
        old.kill()
        new.execute("SELECT pg_promote()")
        self.postgres, self.replica = new, old
        old.feed.mend()
        old.follow(new)
        began = time.monotonic()
        wait_until(self._commits)
        self.pauses[kind].append(time.monotonic() - began)

    def _commits(self):
        with suppress(UnavailableError):
            return self.cluster.connect(retry_for=0).set_queue_state("default", "open")


@contextmanager
def killed(site, _primary):
    site.fail_over("killed")
    yield


@contextmanager
def killed_ahead_of_its_replica(site, primary):
    primary.feed.drop()
    yield
    site.fail_over("killed ahead of its replica")


@contextmanager
def vanished(site, primary):
    """As when its machine is gone: no connection to it is closed or refused."""
    primary.front.drop()
    site.fail_over("vanished")
    yield
    primary.front.mend()


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.replica", description=__doc__.partition(":")[0])
    parser.add_argument("--failovers", type=int, default=8)
    parser.add_argument("--runs", type=int, default=20_000)
    parser.add_argument("--asynchronous", action="store_true", help="to see what is lost with such a replica")
    options = parser.parse_args()

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # the links keep every socket until the end
    # In 12 s a server gives up waiting for a commit, and reads back one that the replica has never seen.
    ways = [(killed, 0), (killed_ahead_of_its_replica, 2), (vanished, 5), (killed_ahead_of_its_replica, 12)]
    turns = zip(range(options.failovers), itertools.cycle(ways))
    lane = [Fault(ROUND * turn + 5, "database", strike, seconds) for turn, (strike, seconds) in turns]
    folder = Path(tempfile.mkdtemp(prefix="oncue-replica-"))
    site = ReplicatedSite(folder, synchronous=not options.asynchronous)
    outcome = put_through(site, [lane], runs=options.runs, seconds=ROUND * options.failovers)

    runs = outcome.evidence.runs.values()
    print(f"\nThe logs and the journal are in {folder}")
    for kind, pauses in site.pauses.items():
        print(f"Primary {kind}: a call was committed {min(pauses):.1f} to {max(pauses):.1f} s after the pair was whole")
    print(f"{len(outcome.evidence.acknowledged)} acknowledged, {len(runs)} runs: {Counter(r.status for r in runs)}")
    print(f"{len(outcome.violations)} violations", Counter(found.partition(":")[0] for found in outcome.violations))
    print(*outcome.violations[:50], sep="\n")
    return bool(outcome.violations)


if __name__ == "__main__":
    sys.exit(main())
