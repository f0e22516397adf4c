"""A real MariaDB server on loopback."""

import getpass
import shutil
import subprocess
import tempfile
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import pymysql
import pytest

from tests.support.services.daemons import daemon
from tests.support.waiting import free_port, program

SMALL = ["--innodb-buffer-pool-size=16M", "--innodb-log-file-size=4M", "--innodb-flush-log-at-trx-commit=0"]


class MariaDB:
    def __init__(self, port):
        self.port = port

    def run(self, *statements):
        with closing(pymysql.connect(host="127.0.0.1", port=self.port, user="root", autocommit=True)) as connection:
            for statement in statements:
                connection.cursor().execute(statement)

    def new_database(self):
        """The URL of a new, empty database."""
        name = f"test_{uuid.uuid4().hex}"
        self.run(f"CREATE DATABASE {name}")
        return f"mysql+pymysql://root@127.0.0.1:{self.port}/{name}"


@contextmanager
def running_mariadb(*options):
    install, server = program("mariadb-install-db"), program("mariadbd")
    folder = Path(tempfile.mkdtemp(prefix="mariadb-"))  # Short, for the socket's path.
    common = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}", f"--user={getpass.getuser()}", *SMALL]
    port = free_port()
    try:
        setup = [install, *common, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(setup, check=True, capture_output=True)
        listen = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket", "--skip-name-resolve"]
        with daemon([server, *common, *listen, *options], port, folder / "log"):
            yield MariaDB(port)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def mariadb():
    with running_mariadb() as server:
        yield server
