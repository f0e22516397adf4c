"""A Docker daemon with a socket, storage and network namespace of its own, and the image that Podman's tests use."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.services.podman import Runtime, import_busybox, require_root
from tests.support.waiting import program, wait_until

OPTIONS = """--config-file {0}/daemon.json --data-root {0}/data --exec-root {0}/exec --pidfile {0}/pid
    --host unix://{0}/socket --containerd {0}/containerd.sock --storage-driver vfs --bridge none --iptables=false
    --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent oncue-test
    --default-ulimit nofile=1024:1024"""
# Without a containerd of its own, the daemon would use the machine's, if one is running.
CONTAINERD = """version = 2
root = "{0}/containerd"
state = "{0}/state"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
grpc.address = "{0}/containerd.sock"
"""


@contextmanager
def _started(command, socket):
    with (log := socket.with_suffix(".log")).open("w") as output:
        process = subprocess.Popen(["unshare", "--net", *command], stdout=output, stderr=output)
    try:
        wait_until(lambda: socket.exists() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield
    finally:
        process.terminate()
        process.wait(60)


@contextmanager
def running_docker():
    dockerd, containerd = program("dockerd"), program("containerd")
    require_root()
    folder = Path(tempfile.mkdtemp(prefix="oncue-"))  # A socket's path must be short.
    docker = Runtime(program("docker"), {"DOCKER_HOST": f"unix://{folder}/socket", "DOCKER_CONFIG": str(folder)})
    (folder / "daemon.json").write_text(f'{{"deprecated-key-path": "{folder}/key.json"}}')
    (folder / "containerd.toml").write_text(CONTAINERD.format(folder))
    try:
        with (
            _started([containerd, "--config", folder / "containerd.toml"], folder / "containerd.sock"),
            _started([dockerd, *OPTIONS.format(folder).split()], folder / "socket"),
        ):
            import_busybox(docker, folder)
            yield docker
    finally:
        if os.path.ismount(folder / "data"):
            subprocess.run(["umount", "--lazy", folder / "data"])
        shutil.rmtree(folder, ignore_errors=True)
