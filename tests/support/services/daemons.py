"""Starts system programs that serve on loopback."""

import socket
import subprocess
from contextlib import contextmanager

from tests.support.waiting import wait_until


@contextmanager
def daemon(command, port, log, **options):
    """Runs a server in the foreground, from when it listens on the port until the block ends."""
    with open(log, "ab") as output:
        argv = list(map(str, command))
        process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options)

    def listens():
        assert process.poll() is None, f"{command[0]} did not start:\n{log.read_text()}"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(listens, message=log.read_text)
        yield process
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
