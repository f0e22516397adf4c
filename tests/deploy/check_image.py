"""Builds the shipped Dockerfile, and runs a server and an agent from it.

It takes minutes and fetches packages, so pytest collects it only when it is named. It also needs `mmdebstrap`, which
makes a base image of Debian and its Python, so that no image registry is needed.
"""

import re
import ssl
import subprocess

import pytest

from oncue.client import Client
from tests.support.deploy import DEPLOY, ROOT, tool
from tests.support.services.podman import running_podman
from tests.support.waiting import free_port, wait_until

DOCKERFILE = DEPLOY / "Dockerfile"
TASKS = "tasks: {who: {run: 'id -u; pwd; python -c \"import asyncssh, authlib, lightkube, msal, obstore, pymysql\"'}}"


def make_base(podman, archive):
    packages = "--include=apt,ca-certificates,passwd,python3-venv,python-is-python3"
    trusted = "/usr/local/share/trusted.pem"  # pip must trust what this machine does, to get through a proxy.
    copy = f"--customize-hook=upload {ssl.get_default_verify_paths().cafile} {trusted}"
    tool("mmdebstrap", "--variant=essential", packages, copy, "bookworm", archive)
    [name] = set(re.findall(r"^FROM (\S+)", DOCKERFILE.read_text(), re.M))
    settings = f"--change=ENV PIP_CERT={trusted}", "--change=ENV PATH=/usr/sbin:/usr/bin"
    podman("import", *settings, archive, f"docker.io/library/{name}")


@pytest.mark.timeout(1800)
def test_a_server_and_an_agent_run_from_the_image(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    with running_podman() as podman:
        make_base(podman, tmp_path / "base.tar")
        options = "--isolation=chroot", "--network=host", "--layers=false", "--pull-never"
        podman("build", *options, f"--file={DOCKERFILE}", f"--ignorefile={DOCKERFILE}.dockerignore", "-t=oncue", ROOT)
        start = "run", "--detach", "--network=host", "--cap-drop=all", "--pull=never"
        podman(*start, "--name=server", "oncue", "server", f"--listen={address}", f"--http=127.0.0.1:{free_port()}")
        read = [podman.program, "exec", "server", "cat", "/var/lib/oncue/admin.token"]
        token = wait_until(lambda: subprocess.run(read, capture_output=True, text=True).stdout.strip())
        env = {"ONCUE_SERVER": address, "ONCUE_TOKEN": token}
        podman(*start, "--name=agent", "--env=ONCUE_SERVER", "--env=ONCUE_TOKEN", "oncue", "agent", env=env)
        podman("exec", "--interactive", "server", "sh", "-c", "cat > tasks.yaml && oncue apply tasks.yaml", input=TASKS)
        with Client(address, token=token) as client:
            run = client.wait(client.run("who").id, timeout=120)
            assert (run.status, client.output(run.id)) == ("completed", b"10001\n/srv/oncue\n")
        for name in ("agent", "server"):
            podman("stop", "--time=60", name)
            assert podman("inspect", "--format={{.State.ExitCode}}", name) == "0\n"
