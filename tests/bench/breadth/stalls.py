"""Sees how long a server's event loop stands still, by asking for /healthz again and again from another process."""

import http.client
import subprocess
import sys
import time

from tests.support.waiting import wait_until

PAUSE = 0.01


class Stalls:
    """An answer's time includes waiting for a core, so it is an upper bound unless the machine is quiet."""

    def __init__(self, server):
        self._path = server.folder.with_suffix(".stalls")
        with self._path.open("w") as file:
            self._process = subprocess.Popen([sys.executable, "-m", __name__, str(server.http_port)], stdout=file)
        wait_until(self._path.read_text)

    def stop(self):
        self._process.kill()
        self._process.wait()
        self._asked = [tuple(map(float, line.split())) for line in self._path.read_text().splitlines()]

    def longest(self, began, ended):
        """Seconds, of the answers awaited between two readings of the monotonic clock. Call `stop` first."""
        return max((end - start for start, end in self._asked if start < ended and end > began), default=0)


if __name__ == "__main__":
    connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
    while True:
        began = time.monotonic()
        connection.request("GET", "/healthz")
        connection.getresponse().read()
        print(f"{began} {time.monotonic()}", flush=True)
        time.sleep(PAUSE)
