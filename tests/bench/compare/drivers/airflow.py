"""Airflow on PostgreSQL (--dsn), with its API server, its scheduler and LocalExecutor. Results pass as XComs."""

import os
import subprocess
import sys
import time
from typing import ClassVar

import httpx

from tests.bench.compare import jobs
from tests.bench.compare.driver import main
from tests.bench.compare.peer import Peer, free_port, wait_for_port

AIRFLOW = (sys.executable, "-m", "airflow")
DAG = """
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

with DAG("bench", is_paused_upon_creation=False):
"""
PIPELINE = """
    result = "0"
    for i in reversed(range({n})):
        env = dict(N=result)
        result = BashOperator(task_id=f"step{{i}}" if i else "last", bash_command={jobs.NEXT!r}, env=env).output
"""
FANOUT = """
    double = BashOperator.partial(task_id="double", bash_command={jobs.DOUBLE!r})
    parts = double.expand(env=[dict(N=str(i)) for i in range({n})])
    env = dict(N="{{{{ ti.xcom_pull(task_ids='double') | join(',') }}}}")
    parts >> BashOperator(task_id="last", bash_command={jobs.SUM!r}, env=env, append_env=True)
"""


class Airflow(Peer):
    settings: ClassVar = {"parallelism": 32, "poll": 1.0}

    def workflow(self, body, n):
        (self.dir / "dags").mkdir()
        (self.dir / "dags" / "bench.py").write_text(DAG + body.format(n=n, jobs=jobs))
        port = free_port()
        url = f"http://127.0.0.1:{port}"
        settings = {
            "DATABASE__SQL_ALCHEMY_CONN": self.args.dsn.replace("postgresql:", "postgresql+psycopg:"),
            "CORE__LOAD_EXAMPLES": False,
            "CORE__PARALLELISM": self.args.parallelism,
            "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": True,
            "CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
            "API__BASE_URL": url,
            "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": self.args.poll,
            "LOGGING__LOGGING_LEVEL": "WARNING",
        }
        os.environ |= {f"AIRFLOW__{name}": str(value) for name, value in settings.items()}
        os.environ |= {"AIRFLOW_HOME": str(self.dir), "DO_NOT_TRACK": "1"}
        subprocess.run([*AIRFLOW, "db", "migrate"], stdout=sys.stderr, check=True)
        self.start(*AIRFLOW, "api-server", "--host", "127.0.0.1", "--port", port)
        subprocess.run([*AIRFLOW, "dags", "reserialize"], stdout=sys.stderr, check=True)
        self.start(*AIRFLOW, "scheduler", "--skip-serve-logs")
        wait_for_port(port)
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=60)
        self.http.headers["authorization"] = f"Bearer {self.ask('/auth/token')['access_token']}"
        while self.ask("/api/v2/monitor/health")["scheduler"]["status"] != "healthy":
            time.sleep(0.5)
        return self.run

    def ask(self, path, body=None):
        return self.http.request("POST" if body else "GET", path, json=body).raise_for_status().json()

    def run(self):
        runs = "/api/v2/dags/bench/dagRuns"
        run = f"{runs}/{self.ask(runs, {'logical_date': None})['dag_run_id']}"
        while self.ask(run)["state"] in ("queued", "running"):
            time.sleep(0.5)
        return self.ask(f"{run}/taskInstances/last/xcomEntries/return_value")["value"]

    def pipeline(self, n):
        return self.workflow(PIPELINE, n)

    def fanout(self, n):
        return self.workflow(FANOUT, n)


if __name__ == "__main__":
    main(Airflow)
