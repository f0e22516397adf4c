"""Prefect with its own server, on SQLite. The flow is called in this process, which is faster than a deployment.

Its tasks run in threads, keep their results in memory, and tell the server of their states afterwards.
"""

import os
import subprocess
import sys

from tests.bench.compare import jobs
from tests.bench.compare.driver import main
from tests.bench.compare.peer import Peer, free_port, wait_for_port


def shell(command, n):
    return int(subprocess.check_output(command, shell=True, env=os.environ | {"N": str(n)}))


class Prefect(Peer):
    def open(self):
        port = free_port()
        os.environ |= {
            "PREFECT_HOME": str(self.dir),
            "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
            "PREFECT_LOGGING_LEVEL": "WARNING",
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
            "DO_NOT_TRACK": "1",
        }
        self.start(sys.executable, "-m", "prefect", "server", "start", "--host", "127.0.0.1", "--port", port, "--no-ui")
        import prefect  # It reads its settings now.

        self.flow, self.shell = prefect.flow, prefect.task(shell)
        wait_for_port(port)

    def pipeline(self, n):
        @self.flow
        def pipeline():
            result = 0
            for _ in range(n):
                result = self.shell(jobs.NEXT, result)
            return result

        return pipeline

    def fanout(self, n):
        @self.flow
        def fanout():
            return self.shell(jobs.SUM, self.shell.map(jobs.DOUBLE, range(n)).result())

        return fanout


if __name__ == "__main__":
    main(Prefect)
