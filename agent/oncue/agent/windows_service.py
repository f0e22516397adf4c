"""Installs an agent as a Windows service, and is the program that the service manager starts."""

import hashlib
import json
import os
import struct
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pywintypes
import servicemanager
import win32event
import win32security
import win32service
import win32serviceutil

from oncue.agent.errors import AgentError
from oncue.agent.process.system import windows

assert sys.platform == "win32"

_RESTART_AFTER_MS = 5000
_MAX_LOG_BYTES = 10 << 20
_BAD_OPTIONS = 2


def folder_of(name: str) -> Path:
    return Path(os.environ.get("PROGRAMDATA", r"C:\ProgramData"), "oncue", name)


def install(name: str, options: Sequence[str], env: dict[str, str], account: str, password: str | None) -> None:
    """Without an account it gets a virtual one, which has no password and the rights of an ordinary user."""
    folder = folder_of(name)
    with _manager(f"cannot install the service {name}") as manager:
        service = win32service.CreateService(
            manager,
            name,
            f"oncue agent ({name})",
            win32service.SERVICE_ALL_ACCESS,
            win32service.SERVICE_WIN32_OWN_PROCESS,
            win32service.SERVICE_AUTO_START,
            win32service.SERVICE_ERROR_NORMAL,
            subprocess.list2cmdline([sys.executable, "-P", "-m", __name__, name, str(folder)]),
            None,
            False,
            None,
            account or f"NT SERVICE\\{name}",
            password,
        )
        try:
            # Every user can read a service's command line and registry key, so the token goes in a closed folder.
            sid = (account and _sid_of(account)) or _virtual_sid(name)
            # Any user may make a folder in ProgramData, and its owner could replace the folders in it.
            _make_private(folder.parent, "(A;;FRFX;;;AU)")
            _make_private(folder, f"(A;OICI;FA;;;{sid})")
            (folder / "jobs").mkdir(exist_ok=True)
            (folder / "service.json").unlink(missing_ok=True)
            (folder / "service.json").write_text(json.dumps({"options": list(options), "env": env}))
            restart = {"ResetPeriod": 0, "RebootMsg": None, "Command": None}
            actions = [(win32service.SC_ACTION_RESTART, _RESTART_AFTER_MS)]
            win32service.ChangeServiceConfig2(
                service, win32service.SERVICE_CONFIG_FAILURE_ACTIONS, restart | {"Actions": actions}
            )
            win32service.StartService(service, None)
        except BaseException:
            win32service.DeleteService(service)
            raise


def remove(name: str) -> None:
    """It goes once its runs have ended. Its folder stays, so a new installation is the same agent."""
    with _manager(f"cannot remove the service {name}") as manager:
        service = win32service.OpenService(manager, name, win32service.SERVICE_ALL_ACCESS)
        if win32service.QueryServiceStatus(service)[1] == win32service.SERVICE_RUNNING:
            win32service.ControlService(service, win32service.SERVICE_CONTROL_STOP)
        win32service.DeleteService(service)
        (folder_of(name) / "service.json").unlink(missing_ok=True)


@contextmanager
def _manager(failure: str) -> Iterator[int]:
    try:
        yield win32service.OpenSCManager(None, None, win32service.SC_MANAGER_ALL_ACCESS)
    except pywintypes.error as error:
        raise AgentError(f"{failure}: {error.strerror}") from None


def _sid_of(account: str) -> str:
    return str(
        win32security.ConvertSidToStringSid(win32security.LookupAccountName(None, account.removeprefix(".\\"))[0])
    )


def _virtual_sid(name: str) -> str:
    """As `sc showsid` derives it."""
    digest = hashlib.sha1(name.upper().encode("utf-16-le"), usedforsecurity=False).digest()
    return "-".join(["S-1-5-80", *map(str, struct.unpack("<5I", digest))])


def _make_private(folder: Path, grant: str) -> None:
    """Owned by the administrators, and open only to them, the system and whom `grant` names, in SDDL."""
    folder.mkdir(exist_ok=True)
    rules = f"O:BAD:P(A;OICI;FA;;;BA)(A;OICI;FA;;;SY){grant}"
    wanted = win32security.ConvertStringSecurityDescriptorToSecurityDescriptor(rules, win32security.SDDL_REVISION_1)
    win32security.SetNamedSecurityInfo(
        str(folder),
        win32security.SE_FILE_OBJECT,
        win32security.OWNER_SECURITY_INFORMATION
        | win32security.DACL_SECURITY_INFORMATION
        | win32security.PROTECTED_DACL_SECURITY_INFORMATION,
        wanted.GetSecurityDescriptorOwner(),
        None,
        wanted.GetSecurityDescriptorDacl(),
        None,
    )


class _Service(win32serviceutil.ServiceFramework):
    """Keeps an agent running, and has it drain when the service is stopped."""

    def __init__(self, arguments: Sequence[str]) -> None:
        super().__init__(arguments)
        self._stop_name = f"oncue-stop-{os.urandom(16).hex()}"
        self._stop = win32event.CreateEvent(None, True, False, self._stop_name)

    def SvcStop(self) -> None:
        self.ReportServiceStatus(win32service.SERVICE_STOP_PENDING, waitHint=3600_000)
        win32event.SetEvent(self._stop)

    SvcShutdown = SvcStop

    def SvcDoRun(self) -> None:
        folder = Path(sys.argv[2])
        settings = json.loads((folder / "service.json").read_text())
        argv = [
            sys.executable,
            "-P",
            "-m",
            "oncue.cli",
            "agent",
            f"--state-dir={folder / 'state'}",
            *settings["options"],
        ]
        env = os.environ | settings["env"] | {windows.STOP_EVENT: self._stop_name}
        path = folder / "agent.log"
        while True:
            if path.exists() and path.stat().st_size > _MAX_LOG_BYTES:
                path.replace(folder / "agent.old.log")
            with path.open("ab") as log:
                code = windows.run_agent(
                    argv, env, cwd=folder / "jobs", stdin=subprocess.DEVNULL, stdout=log, stderr=log
                )
            stopped = win32event.WaitForSingleObject(self._stop, _RESTART_AFTER_MS) == win32event.WAIT_OBJECT_0
            if stopped or code == _BAD_OPTIONS:
                return


if __name__ == "__main__":
    _Service._svc_name_ = sys.argv[1]
    servicemanager.Initialize(sys.argv[1], None)
    servicemanager.PrepareToHostSingle(_Service)
    servicemanager.StartServiceCtrlDispatcher()
