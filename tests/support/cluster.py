"""Real servers and agents, as processes, on loopback ports and in a temporary folder."""

import os
import signal
import subprocess
import sys
import textwrap
import urllib.error
import urllib.request
from datetime import UTC, datetime
from pathlib import Path

from oncue import taskfile
from oncue.client import Client
from tests.support.supervisors import end_supervisors
from tests.support.waiting import free_port, wait_until

ONCUE = [sys.executable, "-m", "oncue.cli"]


class Part:
    """One `oncue` process. It can be started again after it has ended, with the same folder and ports."""

    def __init__(self, cluster, name, arguments, env, cwd):
        self.cluster, self.name, self.arguments, self.env, self.cwd = cluster, name, arguments, env, cwd
        self.folder = cluster.folder / name
        self.process = None
        self._log = cluster.folder / f"{name}.log"

    def start(self, *, wait=True):
        assert not self.alive
        env = self.cluster.environment(ONCUE_DATA_DIR=self.folder) | self.env
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                [*ONCUE, *map(str, self.arguments)],
                env=env,
                cwd=self.cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        if wait:
            self.wait_until(self._started)
        return self

    def wait_until(self, condition):
        """Like the function of that name, but fails at once if this process ends first."""

        def check():
            was_alive, value = self.alive, condition()
            assert value or was_alive, f"{self.name} ended with code {self.process.returncode}:\n{self.log}"
            return value

        return wait_until(check, message=lambda: self.log)

    @property
    def alive(self):
        return self.process is not None and self.process.poll() is None

    @property
    def pid(self):
        return self.process.pid

    @property
    def log(self):
        """All that it has printed, over all its starts."""
        return self._log.read_text(errors="replace")

    def stop(self):
        """Sends SIGTERM, and gives the exit code."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self, *, kill=False):
        (self.kill if kill else self.stop)()
        return self.start()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)


class Server(Part):
    def __init__(self, cluster, name, arguments, env, database):
        self.port, self.http_port = free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.http_url = f"http://127.0.0.1:{self.http_port}"
        places = ["--listen", self.address, "--http", f"127.0.0.1:{self.http_port}", "--key-file", cluster.key_file]
        store = ["--database", database] if database else []
        super().__init__(cluster, name, ["server", *places, *store, "--timezone", "UTC", *arguments], env, cluster.work)

    def get(self, path, headers=None):
        """The status and text of an HTTP answer; the status is 0 if there was none."""
        request = urllib.request.Request(self.http_url + path, headers=headers or {})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()
        except OSError as error:
            return 0, str(error)

    @property
    def ready(self):
        return self.get("/readyz")[0] == 200

    def _started(self):
        others = any(server.alive for server in self.cluster.servers if server is not self)
        return self.get("/healthz")[0] == 200 if others else self.ready


class Agent(Part):
    def start(self, *, wait=True):
        self._launched = datetime.now(UTC)
        return super().start(wait=wait)

    def _started(self):
        same_name = (agent for agent in self.cluster.client.agents() if agent.name == self.name)
        return any(agent.status == "online" and agent.heard_at > self._launched for agent in same_name)


class Cluster:
    """Servers on one store, and agents. `database` is a URL, or "" for SQLite.

    cluster.server, cluster.agent   the first of each; they have start, stop, kill, restart, freeze, thaw and log
    cluster.client                  an admin's Client
    cluster.work                    the agents' working folder, which is on their PYTHONPATH
    """

    def __init__(self, folder, database=""):
        self.folder = Path(folder)
        self.database = database
        self.key_file = self.folder / "oncue.key"
        self.work = self.folder / "work"
        self.work.mkdir(parents=True, exist_ok=True)
        self.servers, self.agents = [], []
        self._clients = {}

    @property
    def server(self):
        return self.servers[0]

    @property
    def agent(self):
        return self.agents[0]

    @property
    def address(self):
        """Of every server, as ONCUE_SERVER takes it."""
        return ",".join(server.address for server in self.servers)

    @property
    def token(self):
        return (self.server.folder / "admin.token").read_text().strip()

    @property
    def client(self):
        return self.connect()

    def connect(self, token=None, **options):
        """A Client for every server so far, closed with the cluster. `token=""` sends none."""
        options = {"server": self.address, "token": self.token if token is None else token, "retry_for": 60} | options
        key = repr(options)
        if key not in self._clients:
            self._clients[key] = Client(**options)
        return self._clients[key]

    def add_server(self, *arguments, database=None, env=None, start=True):
        """The first leads; a later one is a standby. Add standbys before the agents that should know of them."""
        database = self.database if database is None else database
        server = Server(self, f"server-{len(self.servers) + 1}", arguments, env or {}, database)
        self.servers.append(server)
        return server.start() if start else server

    def add_agent(self, *arguments, queues=(), name=None, token=None, server=None, env=None, cwd=None, wait=True):
        """`arguments` are more options, such as "--slots", 4. With `wait`, it has connected on return."""
        name = name or f"agent-{len(self.agents) + 1}"
        options = ["--name", name, *(word for queue in queues for word in ("--queue", queue)), *arguments]
        path = os.pathsep.join(filter(None, [str(self.work), os.environ.get("PYTHONPATH")]))
        given = {"ONCUE_SERVER": server or self.address, "ONCUE_TOKEN": token or self.token, "PYTHONPATH": path}
        agent = Agent(self, name, ["agent", *options], given | (env or {}), cwd or self.work)
        self.agents.append(agent)
        return agent.start(wait=wait)

    def leader(self, among=None):
        """Waits until a server is ready, and gives it. Leave frozen ones out of `among`."""
        return wait_until(lambda: next((server for server in among or self.servers if server.ready), None))

    def apply(self, text, **options):
        """Applies a task file given as YAML text, which may be indented."""
        return self.client.apply(taskfile.parse(textwrap.dedent(text).encode(), "tasks.yaml").definitions, **options)

    def run(self, task, **options):
        """Runs a task, and gives the finished run."""
        return self.client.wait(self.client.run(task, **options).id, timeout=60)

    def environment(self, **more):
        own = {name: value for name, value in os.environ.items() if not name.startswith("ONCUE_")}
        return own | {name: str(value) for name, value in more.items()}

    def cli(self, *arguments, input=None, env=None, check=False, cwd=None):
        """Runs a command as the admin on the first server's machine would, and gives the CompletedProcess."""
        local = self.environment(ONCUE_DATA_DIR=self.server.folder if self.servers else self.folder / "server-1")
        if len(self.servers) > 1:
            local |= {"ONCUE_SERVER": self.address, "ONCUE_TOKEN": self.token}
        done = subprocess.run(
            [*ONCUE, *map(str, arguments)],
            env=local | (env or {}),
            cwd=cwd or self.work,
            input=input or "",
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def logs(self):
        started = [part for part in self.servers + self.agents if part.process]
        return "".join(f"---- {part.name}\n{part.log[-8000:]}" for part in started)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for client in self._clients.values():
            client.close()
        for part in self.agents + self.servers:
            if part.alive:
                part.kill()
        end_supervisors(self.folder)
        print(self.logs())  # pytest shows it for a test that failed
