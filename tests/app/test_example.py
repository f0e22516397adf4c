"""The example web application does what its heading says."""

import email
import shutil
import subprocess
import sys
import urllib.request
from contextlib import suppress
from itertools import pairwise

from aiosmtpd.controller import Controller

from tests.support.examples import EXAMPLES
from tests.support.manual import ROOT
from tests.support.waiting import free_port, wait_until

SHOP = EXAMPLES / "webshop"
MISUSE = """
from decimal import Decimal
from shop import jobs, receipt

@jobs.task
async def count(word: str) -> int:
    return len(word)

receipt.enqueue("seven", Decimal(1))
receipt.options(priority=1).enqueue(7)
text: str = count.enqueue("a").get()
"""


def copy(folder):
    return shutil.copytree(SHOP, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*", "__pycache__"))


def test_its_own_tests_need_no_server(tmp_path):
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=copy(tmp_path), capture_output=True, text=True)
    assert "3 passed" in done.stdout, done.stdout


def test_a_type_checker_passes_it_and_catches_wrong_arguments_and_results(tmp_path):
    (copy(tmp_path) / "misuse.py").write_text(MISUSE)
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nstrict = true\nfollow_imports = silent\nmypy_path = {ROOT / 'client'}\n"
        # They play no part in the types of tasks, and take long to read.
        "[mypy-oncue.app.remote,oncue.client.asynchronous,oncue.client.blocking,oncue.client.results,oncue.v1.*]\n"
        "follow_imports = skip\nignore_missing_imports = true\n"
    )
    command = [sys.executable, "-m", "mypy", "shop.py", "mail.py", "misuse.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    errors = [(line.split(": ")[0], line.rpartition(" ")[2]) for line in report.splitlines() if ": error:" in line]
    assert errors == [("misuse.py:9", "[arg-type]"), ("misuse.py:10", "[call-arg]"), ("misuse.py:11", "[assignment]")]


def test_it_is_shorter_than_the_same_in_celery():
    ours, theirs = ((SHOP / name).read_text().split('"""')[2].split() for name in ("shop.py", "shop_with_celery.py"))
    assert len(ours) < len(theirs)


def test_under_gunicorn_it_sends_mail_one_at_a_time_for_each_customer(empty_cluster):
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(email.message_from_bytes(envelope.content))
            return "250 OK"

    cluster, inbox, smtp_port, web_port = empty_cluster, Inbox(), free_port(), free_port()
    copy(cluster.work)
    cluster.add_server()
    cluster.cli("apply", "--app", "shop", check=True)
    cluster.add_agent("--app", "shop", env={"SMTP_PORT": str(smtp_port)})
    env = cluster.environment(ONCUE_SERVER=cluster.address, ONCUE_TOKEN=cluster.token)
    command = [sys.executable, "-m", "gunicorn", "--preload", "--workers=2", f"--bind=127.0.0.1:{web_port}", "shop:web"]

    def order(customer):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(urllib.error.URLError):
            return opener.open(f"http://127.0.0.1:{web_port}/customers/{customer}/orders", b"total=19.9").status
        return None

    smtp = Controller(inbox, "127.0.0.1", smtp_port, ready_timeout=60)
    smtp.start()
    with subprocess.Popen(command, cwd=cluster.work, env=env | {"HOME": str(cluster.folder)}) as web:
        try:
            assert [wait_until(lambda n=n: order(n % 2)) for n in range(12)] == [202] * 12
            wait_until(lambda: len(cluster.client.runs(status="completed")) == 12, message=cluster.logs)
        finally:
            web.terminate()
            smtp.stop()
    assert [message["Subject"] for message in inbox] == ["Your receipt for 19.90"] * 12
    runs = sorted(cluster.client.runs(), key=lambda run: run.started_at)
    assert (runs[10].started_at - runs[0].started_at).total_seconds() >= 1
    own = [run for run in runs if run.params["customer_id"] == "1"]
    assert all(earlier.finished_at <= later.started_at for earlier, later in pairwise(own))
