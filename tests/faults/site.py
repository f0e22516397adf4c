"""What the faults are aimed at: PostgreSQL and two servers, or one on SQLite, and agents behind links of their own."""

import threading
from collections import Counter
from contextlib import ExitStack, contextmanager

from sqlalchemy import make_url

from tests.faults.disk import Disk, can_mount
from tests.faults.jobs import FUNCTIONS, QUEUES
from tests.support.cluster import Cluster
from tests.support.services.postgres import Postgres
from tests.support.services.proxy import Proxy
from tests.support.waiting import wait_until

# The only reason for which a part may end by itself: its supervisor had to end it.
EXCUSE = "killed the agent"


class Site(ExitStack):
    def __init__(self, folder, agents):
        super().__init__()
        self.links, self.disks = {}, {}
        self.unexcused, self.struck = [], []
        self._folder, self._agents = folder, agents
        self._taken, self._strikes, self._excuses = set(), Counter(), Counter()
        self._choosing = threading.Lock()

    def _open_database(self):
        self.postgres = postgres = self.enter_context(Postgres(fsync=True))
        postgres.execute("ALTER SYSTEM SET max_wal_size = '64MB'")
        # Or it waits a minute, when it stops, for a connection that was dropped before it said a word.
        postgres.execute("ALTER SYSTEM SET authentication_timeout = '5s'")
        postgres.stop()
        self._give_disk(postgres, postgres.folder / "data", 600)
        postgres.start()
        self.callback(postgres.stop, crash=True)  # before its disk goes
        self.database = make_url(postgres.create_database()).database

    def _link_to_database(self):
        """A URL for one server, and the links that it goes through."""
        link = self.enter_context(Proxy(self.postgres.port))
        return self.postgres.url(self.database, port=link.port), [link]

    def _start_servers(self):
        for _ in range(2):
            url, links = self._link_to_database()
            self.links[self.cluster.add_server(database=url)] = links

    def open(self):
        self._open_database()
        self.cluster = cluster = self.enter_context(Cluster(self._folder))
        (cluster.work / "functions.py").write_text(FUNCTIONS)
        (cluster.work / "holder").touch()
        self._start_servers()
        for number in range(1, self._agents + 1):
            links = [self.enter_context(Proxy(server.port)) for server in cluster.servers]
            self._give_disk(f"agent-{number}", self._folder / f"agent-{number}", 32)
            addresses = ",".join(f"127.0.0.1:{link.port}" for link in links)
            options = {"queues": QUEUES, "server": addresses, "env": {"AGENT": f"agent-{number}"}, "wait": False}
            agent = cluster.add_agent("--app", "functions", "--slots", 12, **options)
            self.links[agent] = links

    def _give_disk(self, owner, folder, megabytes):
        if can_mount():
            self.disks[owner] = self.enter_context(Disk(folder, megabytes))

    @contextmanager
    def take(self, target):
        """Keeps a part for one fault. A target is "leader", "standby", "database" or "agent"."""
        part = wait_until(lambda: self._choose(target), 300)
        try:
            yield part
        finally:
            self._taken.remove(part)

    def _choose(self, target):
        with self._choosing:
            if target == "database":
                free = [self.postgres]
            elif target in ("leader", "standby"):
                free = [server for server in self.cluster.servers if server not in self._taken and server.alive]
                free = [server for server in free if server.ready == (target == "leader")]
            else:
                # Most can go wrong with the agent that has the long serial job; else each has its turn.
                holder = (self.cluster.work / "holder").read_text().strip()
                free = [agent for agent in self.cluster.agents if agent not in self._taken and agent.alive]
                free.sort(key=lambda agent: (agent.name != holder, self._strikes[agent]))
            self._strikes.update(free[:1])
            self._taken.update(free[:1])
            return free and free[0]

    def _excused(self, part):
        said = sum(log.read_text().count(EXCUSE) for log in part.folder.glob("agents/*/supervisor/log"))
        self._excuses[part] += 1
        return self._excuses[part] <= said

    def supervise(self):
        """Starts again what has ended, as systemd would."""
        with self._choosing:
            for part in self.cluster.servers + self.cluster.agents:
                if part not in self._taken and not part.alive:
                    last_words = "\n".join(part.log.splitlines()[-5:])
                    if not self._excused(part):
                        self.unexcused.append(f"{part.name} ended with code {part.process.returncode}: {last_words}")
                    part.start(wait=False)
            if self.postgres and self.postgres not in self._taken and self.postgres.process.poll() is not None:
                self.postgres.start()


class SqliteSite(Site):
    postgres = None

    def _open_database(self):
        pass

    def _start_servers(self):
        self.cluster.add_server()
