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


class Runtime:
    """The command line of Podman or Docker. `env` leads an agent to the same one."""

    def __init__(self, program, env):
        self.program, self.env = program, env

    def __call__(self, *arguments, env=None, **options):
        command, env = [self.program, *map(str, arguments)], os.environ | self.env | (env or {})
        done = subprocess.run(command, env=env, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def containers(self):
        """Those that an agent made."""
        return self("ps", "--all", "--filter=name=oncue-", "--format={{.Names}}").split()


def require_root():
    if os.geteuid():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("containers are tested only as root")


def import_busybox(runtime, folder):
    busybox = program("busybox")
    for name in ("image/bin", "image/tmp"):
        (folder / name).mkdir(parents=True)
    shutil.copy(busybox, folder / "image/bin/busybox")
    for name in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
        (folder / "image/bin" / name).symlink_to("busybox")
    archive = shutil.make_archive(str(folder / "image"), "tar", folder / "image")
    # Like many real images, it has an entry point of its own and a user who is not root.
    runtime("import", "--change", 'ENTRYPOINT ["false"]', "--change", "USER 1234", archive, IMAGE)


@contextmanager
def running_podman():
    real = program("podman")
    program("runc")
    require_root()
    folder = Path(tempfile.mkdtemp(prefix="oncue-"))  # Podman refuses a long path.
    podman = Runtime(str(folder / "bin/podman"), {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"})
    (folder / "bin").mkdir()
    (folder / "containers.conf").write_text(CONFIGURATION)
    Path(podman.program).write_text(WRAPPER.format(folder=folder, podman=real))
    Path(podman.program).chmod(0o755)
    try:
        import_busybox(podman, folder)
        yield podman
    finally:
        podman("rm", "--all", "--force", "--time=0")
        shutil.rmtree(folder, ignore_errors=True)
