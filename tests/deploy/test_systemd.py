"""The shipped units, under a real systemd that is PID 1 of its own namespaces."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

from tests.support.deploy import DEPLOY, ROOT
from tests.support.waiting import program, wait_until

# It runs as a unit, and leaves what it saw in /out.
SCENARIO = """
set -eu
trap 'systemctl status oncue-server oncue-agent || true; touch /out/ended' EXIT
exec > /out/log 2>&1
export PATH=/opt/oncue/bin:/usr/bin:/bin ONCUE_DATA_DIR=/var/lib/oncue
wait_for() { until "$@" > /dev/null 2>&1; do sleep 0.2; done; }
says() { oncue logs 1 | grep -q "$1"; }
connected() { [ "$(grep -c 'is connected' /out/oncue-agent.log)" -ge "$1" ]; }
main_pid() { systemctl show --value -p MainPID oncue-agent; }
go() { touch "/var/lib/oncue-agent/jobs/$1"; }

systemctl start oncue-server
wait_for test -e /var/lib/oncue/address
printf 'ONCUE_SERVER=127.0.0.1:7420\\nONCUE_TOKEN=%s\\n' "$(cat /var/lib/oncue/admin.token)" > /etc/oncue/agent.env
systemctl start oncue-agent
oncue submit -- sh -c 'id -un
    for step in reloaded away back; do until [ -e $step ]; do sleep 0.1; done; echo $step; done; exit 7'
wait_for says oncue-agent

before=$(main_pid)
systemctl reload oncue-agent
wait_for connected 2
[ "$(main_pid)" = "$before" ]
go reloaded

kill -9 "$before"
go away
wait_for connected 3
[ "$(main_pid)" != "$before" ]
go back
systemctl stop oncue-agent
oncue logs 1 > /out/output
oncue show 1 --json > /out/run.json
"""


@contextmanager
def cgroup():
    mounts = [mount.mountpoint for mount in psutil.disk_partitions(all=True) if mount.fstype == "cgroup2"]
    if os.geteuid() or not mounts or not os.access(mounts[0], os.W_OK):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("it needs root and a writable cgroup v2")
    group = Path(mounts[0], f"oncue-test-{os.getpid()}")
    group.mkdir()
    try:
        yield group
    finally:
        (group / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (group / "cgroup.events").read_text())
        for folder, _, _ in os.walk(group, topdown=False):
            os.rmdir(folder)


def make_root(root):
    """The files that differ from this machine's."""
    units = root / "etc/units"
    for folder in (units, root / "etc/oncue", root / "opt/oncue/bin", root / "var/lib", root / "var/tmp", root / "out"):
        folder.mkdir(parents=True)
    for name in ("ld.so.cache", "os-release"):
        shutil.copy(f"/etc/{name}", root / "etc")
    (root / "etc/machine-id").write_text("1" * 32)
    subprocess.run([program("systemd-sysusers"), "--root", root, DEPLOY / "systemd/oncue.conf"], check=True)
    (root / "opt/oncue/bin/oncue").write_text(f"#!{sys.executable}\nfrom oncue.cli import main\nmain()\n")
    (root / "opt/oncue/bin/oncue").chmod(0o755)
    for name in ("oncue-agent", "oncue-server"):
        shutil.copy(DEPLOY / f"systemd/{name}.service", units)
        (units / f"{name}.service.d").mkdir()
        # There is no journal here, and the code under test may be in a home or temporary folder.
        overrides = f"StandardOutput=append:/out/{name}.log\nRestartSec=1\nProtectHome=no\nPrivateTmp=no\n"
        (units / f"{name}.service.d/test.conf").write_text(f"[Unit]\nDefaultDependencies=no\n[Service]\n{overrides}")
    (units / "scenario.sh").write_text(SCENARIO)
    (units / "test.service").write_text(
        "[Unit]\nDefaultDependencies=no\n[Service]\nExecStart=/bin/bash -x /etc/units/scenario.sh\n"
        "StandardOutput=null\n"
    )


def sandbox(root, group):
    words = [program("bwrap"), "--die-with-parent", "--as-pid-1", "--clearenv", "--dev", "/dev", "--proc", "/proc"]
    words += [f"--unshare-{name}" for name in ("pid", "net", "uts", "ipc", "cgroup")]
    words += ["--tmpfs", "/tmp"]  # systemd builds a unit's private /dev there
    libraries = Path(psutil.__file__).resolve().parents[1]  # The environment may hold only links to them.
    code = {str(ROOT), str(libraries), sys.prefix, sys.base_prefix, *filter(os.path.isdir, sys.path)}
    for name in ("etc", "opt", "var", "out"):
        words += ["--bind", root / name, f"/{name}"]
    for path in ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/sys", *sorted(filter(os.path.isabs, code))]:
        words += [word for parent in reversed(Path(path).parents[:-1]) for word in ("--dir", parent)]
        words += ["--ro-bind-try", path, path]
    words += ["--tmpfs", "/run", "--bind", group, "/sys/fs/cgroup", "--setenv", "container", "bwrap"]
    words += ["--setenv", "SYSTEMD_UNIT_PATH", "/etc/units", "--setenv", "SYSTEMD_GENERATOR_PATH", "/nonexistent"]
    return [*words, program("systemd", "/lib/systemd"), "--system", "--unit=test.service"]


def test_a_job_notices_neither_a_reload_nor_a_crash_of_its_agent_and_a_stop_waits_for_it(tmp_path):
    out = tmp_path / "out"

    def logs():
        return "".join(f"---- {path.name}\n{path.read_text()[-3000:]}" for path in out.glob("*log"))

    with cgroup() as group:
        make_root(tmp_path)
        enter = ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', group]
        with (out / "systemd.log").open("w") as log:
            systemd = subprocess.Popen([*enter, *sandbox(tmp_path, group)], stdout=log, stderr=log)
        try:
            wait_until(lambda: (out / "ended").exists() or systemd.poll() is not None, 150, message=logs)
        finally:
            systemd.kill()
            systemd.wait()
    assert (out / "run.json").exists(), logs()
    assert (out / "output").read_text().split() == ["oncue-agent", "reloaded", "away", "back"]
    run = json.loads((out / "run.json").read_text())
    assert (run["exit_code"], run["attempt"]) == (7, 1)
