"""One server for these tests, and an agent with a queue of its own for each kind of executor."""

import json
import shutil
import tempfile
import uuid
from pathlib import Path

import psutil
import pytest

from tests.support.cluster import Cluster
from tests.support.services.docker import running_docker
from tests.support.services.kubelet import Kubelet
from tests.support.services.kubernetes import SHIPPED, running_kubernetes
from tests.support.services.podman import IMAGE, running_podman
from tests.support.waiting import wait_until

FUNCTIONS = """
import json, os, subprocess, tempfile
from oncue.agent.capture import variables

def shell(TEXT, **_):
    with tempfile.NamedTemporaryFile() as result:
        subprocess.run(TEXT, shell=True, check=True, env=os.environ | variables() | {"ONCUE_RESULT": result.name})
        return json.loads(result.read() or "null")
"""


class Place:
    """Makes tasks of shell text for one kind of executor. They all see the folder `common`."""

    def __init__(self, cluster, common, name, *options, env=None, image=None, leftovers=list):
        self.cluster, self.client, self.common, self.name = cluster, cluster.client, common, name
        self.image, self.leftovers = image, leftovers
        cluster.apply(json.dumps({"queues": {name: {"concurrency": "unlimited"}}}))
        self.agent = cluster.add_agent(*options, name=name, queues=[name], env=env)

    def task(self, text, **keys):
        name = f"t{uuid.uuid4().hex[:8]}"
        action = {"run": text} | ({"image": self.image} if self.image else {})
        if self.name == "function":
            action = {"call": "functions:shell", "params": {"TEXT": text} | keys.pop("params", {})}
        self.cluster.apply(json.dumps({"tasks": {name: {"queue": self.name} | action | keys}}))
        return name

    def run(self, text, **keys):
        """The finished run and its output."""
        run = self.cluster.run(self.task(text, **keys))
        return run, self.client.output(run.id)

    def start(self, text, **keys):
        """Returns once the text has printed something."""
        run = self.client.run(self.task(text, **keys))
        wait_until(lambda: self.client.output(run.id), message=lambda: self.client.get_run(run.id).reason)
        return run

    def wait(self, run):
        return self.client.wait(run.id, timeout=90)

    def clear(self):
        """Fails if something is left behind. A test that failed midway must not fail the next ones too."""
        if running := self.client.runs(queue=self.name, status="running"):
            self.client.abort([run.id for run in running])
        wait_until(lambda: not self.leftovers(), message=lambda: self.leftovers())

    def gate(self):
        """Shell text that waits, and the file that ends the wait."""
        path = self.common / uuid.uuid4().hex
        return f"until [ -e {path} ]; do sleep 0.1; done", path

    def sleepers(self):
        """Shell text that starts a tree of processes, and a function that counts those that are left."""
        seconds = str(uuid.uuid4().int % 10**8 + 10**8)
        text = f"trap 'exit 143' TERM; sleep {seconds} & (setsid sleep {seconds} &); echo started; wait"
        return text, lambda: sum(
            each.info["cmdline"] == ["sleep", seconds] for each in psutil.process_iter(["cmdline"])
        )


@pytest.fixture(scope="session")
def common():
    folder = Path(tempfile.mkdtemp(prefix="oncue-"))
    folder.chmod(0o777)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("executors")) as cluster:
        cluster.add_server()
        yield cluster


@pytest.fixture(scope="session")
def podman():
    with running_podman() as podman:
        yield podman


@pytest.fixture(scope="session")
def kubernetes(tmp_path_factory):
    with running_kubernetes(tmp_path_factory.mktemp("kubernetes")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def kubelet(kubernetes, podman, common, tmp_path_factory):
    with Kubelet(kubernetes, podman, tmp_path_factory.mktemp("kubelet"), common) as kubelet:
        yield kubelet


@pytest.fixture(scope="session")
def on_host(site, common):
    return Place(site, common, "host")


@pytest.fixture(scope="session")
def in_function(site, common):
    (site.work / "functions.py").write_text(FUNCTIONS)
    return Place(site, common, "function", "--app", "functions")


def container_place(site, common, name, runtime):
    image = {"name": IMAGE, "pull": "never", "mounts": [str(common)]}
    options = "--containers", name, "--allow-host", "--allow-mount", common
    return Place(site, common, name, *options, env=runtime.env, image=image, leftovers=runtime.containers)


@pytest.fixture(scope="session")
def in_podman(site, common, podman):
    return container_place(site, common, "podman", podman)


@pytest.fixture(scope="session")
def in_docker(site, common):
    with running_docker() as docker:
        yield container_place(site, common, "docker", docker)


@pytest.fixture(scope="session")
def in_pod(site, common, kubernetes, kubelet):
    def leftovers():
        return [each["metadata"]["name"] for kind in ("jobs", "pods", "secrets") for each in kubernetes.items(kind)]

    options = "--containers", "kubernetes", "--allow-host", "--pod-template", SHIPPED / "pod.yaml"
    env = kubernetes.account("oncue-jobs-agent")
    return Place(site, common, "pod", *options, env=env, image=IMAGE, leftovers=leftovers)
