import os
import tempfile
from pathlib import Path

import pytest

from oncue.v1.run_pb2 import Run

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change user")


def test_a_job_of_another_user_can_open_its_own_output_by_name(rig):
    rig.start_agent("--allow-user", "nobody")
    report, output = rig.run("echo a > /dev/stdout && echo b > /dev/stderr", user="nobody", cwd="/")
    assert (report.status, output) == (Run.STATUS_COMPLETED, b"a\nb\n")


def test_a_working_folder_leads_nowhere_that_the_user_could_not_go(rig):
    rig.start_agent("--allow-user", "nobody")
    with tempfile.TemporaryDirectory(dir="/tmp") as closed:
        inner = Path(closed, "inner")
        inner.mkdir()
        (inner / "pay").write_text("private")
        for path in (inner, inner / "pay"):
            path.chmod(0o755)
        report, output = rig.run("cat pay", user="nobody", cwd=str(inner))
        assert (report.status, output) == (Run.STATUS_FAILED, b"")
        assert report.outcome.reason == f"cannot work in the folder {inner}: the user nobody may not enter it"
        os.chmod(closed, 0o711)
        assert rig.run("cat pay", user="nobody", cwd=str(inner))[1] == b"private"
        assert "No such file" in rig.run("true", user="nobody", cwd=f"{closed}/none")[0].outcome.reason
