"""A Podman with storage of its own, no network, and one image that is made here from busybox."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.waiting import program

IMAGE = "localhost/busybox"
# These let it run inside another container, where it may raise no limit and has no systemd.
WRAPPER = """#!/bin/sh
command=$1; shift
[ "$command" = run ] && set -- --cgroups no-conmon --cgroup-parent oncue-test "$@"
CONTAINERS_CONF={folder}/containers.conf exec {podman} --root {folder}/storage --runroot {folder}/run \\
    --tmpdir {folder}/tmp --storage-driver vfs "$command" "$@"
"""
CONFIGURATION = """
[containers]
netns = "none"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
lock_type = "file"
"""


class Podman:
    def __init__(self, folder):
        self.folder, self.program = folder, str(folder / "bin/podman")
        self.env = {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}

    def __call__(self, *arguments, **options):
        done = subprocess.run([self.program, *map(str, arguments)], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def containers(self):
        return self("ps", "--all", "--format={{.Names}}").split()


@contextmanager
def running_podman():
    real, busybox = program("podman"), program("busybox")
    program("runc")
    if os.geteuid():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("containers are tested only as root")
    folder = Path(tempfile.mkdtemp(prefix="oncue-"))  # Podman refuses a long path.
    podman = Podman(folder)
    for name in ("bin", "image/bin", "image/tmp"):
        (folder / name).mkdir(parents=True)
    (folder / "containers.conf").write_text(CONFIGURATION)
    Path(podman.program).write_text(WRAPPER.format(folder=folder, podman=real))
    Path(podman.program).chmod(0o755)
    shutil.copy(busybox, folder / "image/bin/busybox")
    for name in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
        (folder / "image/bin" / name).symlink_to("busybox")
    try:
        archive = shutil.make_archive(str(folder / "image"), "tar", folder / "image")
        # Like many real images, it has an entry point of its own and a user who is not root.
        podman("import", "--change", 'ENTRYPOINT ["false"]', "--change", "USER 1234", archive, IMAGE)
        yield podman
    finally:
        podman("rm", "--all", "--force", "--time=0")
        shutil.rmtree(folder, ignore_errors=True)
