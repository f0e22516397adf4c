"""A real PostgreSQL for tests."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.waiting import free_port, program, wait_until

PASSWORD = "pg-password-for-tests"


class Postgres:
    """A server of its own, on a free loopback port. The `postgres` fixture is one that a test session shares."""

    user, password = "oncue", PASSWORD

    def __init__(self, *, fsync=False):
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self._bin = Path(program("initdb", *installed)).resolve().parent
        self.port = free_port()
        self.process = None
        self._fsync = fsync
        self._numbers = itertools.count(1)
        # It refuses to run as root, and pytest's folders are closed to other users.
        self._as = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
        self.folder = Path(tempfile.mkdtemp(prefix="oncue-pg-"))
        (self.folder / "password").write_text(PASSWORD)
        if self._as:
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "nobody")
        options = ["-U", self.user, "--pwfile=password", "-A", "password", "-E", "UTF8", "--no-locale", "--no-sync"]
        command = [self._bin / "initdb", "-D", "data", *options]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **self._as)
        self.start()

    def start(self):
        options = ["-p", str(self.port), "-h", "127.0.0.1", "-k", "", "-N", "200", *([] if self._fsync else ["-F"])]
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                [self._bin / "postgres", "-D", "data", *options], cwd=self.folder, stdout=log, stderr=log, **self._as
            )
        wait_until(self._answers, message=(self.folder / "log").read_text)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.execute("SELECT 1")
        except psycopg.OperationalError:
            return False

    def stop(self, *, crash=False):
        """With `crash` it writes no checkpoint, and recovers from its log at the next start."""
        self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self.process.wait()

    def url(self, database="postgres", *, port=None):
        return f"postgresql://{self.user}:{PASSWORD}@127.0.0.1:{port or self.port}/{database}"

    def execute(self, sql, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def create_database(self):
        """The URL of a new, empty database."""
        name = f"test_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(crash=True)
        shutil.rmtree(self.folder)
