"""Windows Python under Wine. `.ci/run` puts it in .tools/windows."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support.waiting import program

ROOT = Path(__file__).parents[3]
PYTHON = ROOT / ".tools/windows/python.exe"


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


class Wine:
    """A Windows of its own, with the agent and the command line but no server, as `oncue-agent` has them."""

    def __init__(self, folder):
        if not PYTHON.exists():
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Windows Python is not installed")
        self.python = [program("wine"), str(PYTHON)]
        self.drive = folder / "drive_c"
        self.env = {"WINEPREFIX": str(folder), "WINEDLLOVERRIDES": "mscoree,mshtml=", "WINEDEBUG": "-all"}
        self.env |= {"LC_ALL": "C.UTF-8", "DISPLAY": ""}

    def __enter__(self):
        # Services take their environment from the registry, when Windows starts.
        code = ";".join(windows_path(ROOT / part) for part in ("protos", "client", "agent"))
        key = r"HKLM\System\CurrentControlSet\Control\Session Manager\Environment"
        self._quietly("wine", "winecfg", "-v", "win10")
        self._quietly("wine", "reg", "add", key, "/v", "PYTHONPATH", "/d", code, "/f")
        self.__exit__()
        self._quietly("wineserver", "--persistent")
        self._quietly("wine", "wineboot")
        # As the manual installs it. There, python.exe is a launcher that starts the real one as its child.
        self.run("-m", "venv", "--without-pip", "--system-site-packages", r"C:\Program Files\oncue")
        self.python[1] = r"C:\Program Files\oncue\Scripts\python.exe"
        return self

    def __exit__(self, *_):
        self._quietly("wineserver", "--kill")
        self._quietly("wineserver", "--wait")

    def run(self, *arguments, env=None, cwd=None):
        """Runs Python, and gives what it printed."""
        own = {name: value for name, value in os.environ.items() if not name.startswith(("ONCUE_", "PYTHON"))}
        done = subprocess.run(
            [*self.python, *map(str, arguments)],
            env=own | self.env | (env or {}),
            cwd=cwd,
            input="",
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def processes(self, text):
        """Those of this Windows with that text in their command line, as Linux sees them."""
        found = []
        for process in psutil.process_iter(["cmdline"]):
            with suppress(psutil.Error):
                is_named = text in " ".join(process.info["cmdline"] or ())
                if is_named and process.environ().get("WINEPREFIX") == self.env["WINEPREFIX"]:
                    found.append(process)
        return found

    def kill(self, text):
        found = self.processes(text)
        assert found
        for process in found:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def _quietly(self, name, *arguments):
        nothing = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run([program(name), *arguments], env=os.environ | self.env, timeout=120, **nothing)
