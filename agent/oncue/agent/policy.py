"""What this agent's own settings let a job do, whatever the server says."""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from pathlib import Path

from oncue.agent.errors import AgentError, JobError
from oncue.agent.process.environment import inherited
from oncue.agent.process.protocol import Account, Environment
from oncue.agent.process.system import find_account

_MAX_SCRIPT_READ = 1 << 20
_FROM_TRIGGERS = ("ONCUE_VALUE", "ONCUE_PREVIOUS_VALUE")
# Refused even if a script names them, since they make a loader, shell or common tool run other code.
_RUNS_OTHER_CODE = re.compile(
    r"(LD_|DYLD_|_RLD|BASH|PYTHON|PERL|RUBY|GEM_|BUNDLE_|NODE_|NPM_|LUA_|PHP|TCL|R_|JAVA|_JAVA|JDK_|DOTNET_|CORECLR_"
    r"|GIT_|SSH_|SUDO_|XDG_|OPENSSL_|SSL_|GLIBC_|GCONV_|MALLOC_|LESS|PIP_|UV_|RSYNC_|TAR_|CURL_|WGET|MAKE|KRB5).*"
    r"|(QT_|GTK_|GIO_|PKG_CONFIG|SHLIB_).*|.*((?<!_)PATH|LIBRARY_PATH|_PROXY|ASKPASS|PAGER|EDITOR|PRELOAD)"
    r"|ENV|IFS|HOME|SHELL|SHELLOPTS|PS[0-4]|PROMPT_COMMAND|ZDOTDIR|GLOBIGNORE|EXECIGNORE|VISUAL|BROWSER|TMPDIR"
    r"|TERMINFO|TERMCAP|HOSTALIASES|LOCALDOMAIN|RES_OPTIONS|PSQLRC|KUBECONFIG|ZIPOPT|GZIP",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Policy:
    allow_users: tuple[str, ...] = ()
    only_scripts_in: Path | None = None
    only_images: bool = False
    """Whether jobs are confined to containers, which means nothing if they can reach this machine in another way."""
    allow_mounts: tuple[Path, ...] = ()
    """With their links resolved."""

    @cached_property
    def environment(self) -> Environment:
        """What every job inherits. Reading it anew for each task would cost more than the rest of a start."""
        return inherited()

    def require_any_work(self, work: str) -> None:
        self.require_beyond_scripts(work)
        self.require_host(work)

    def require_host(self, work: str) -> None:
        if self.only_images:
            raise JobError(f"this agent runs only containers, and needs --allow-host for {work.removeprefix('with ')}")

    def mount(self, path: str) -> str:
        """The path with its links resolved."""
        real = os.path.realpath(path)
        if not any(map(Path(real).is_relative_to, self.allow_mounts)):
            raise JobError(f"cannot mount {path}: it is not under any --allow-mount of this agent")
        if not os.path.exists(real) or ":" in real:
            raise JobError(f"cannot mount {path}: it does not exist, or leads to a path with a colon")
        return real

    def require_beyond_scripts(self, work: str) -> None:
        if self.only_scripts_in:
            raise JobError(f"this agent runs only scripts in {self.only_scripts_in}, not {work}")

    def account(self, user: str) -> Account | None:
        if not user:
            return None
        if user not in self.allow_users:
            raise JobError(f"this agent was not started with --allow-user {user}")
        return find_account(user)

    def check_variables(self, names: Iterable[str]) -> None:
        for name in names:
            if not name or "=" in name:
                raise JobError(f"{name!r} cannot be the name of an environment variable")
            if self.only_scripts_in and could_run_other_code(name):
                self.require_any_work(f"with {name} set, which could make a script run other code")

    def check_named(self, script: str, names: Collection[str]) -> None:
        """No list of harmful variables is whole, so a script is given only those that its own text names."""
        self.check_variables(names)  # first, since naming one of these would not help
        with open(script, "rb") as file:
            words = set(re.findall(rb"\w+", file.read(_MAX_SCRIPT_READ)))
        for name in names:
            if name.encode() not in words and name not in _FROM_TRIGGERS:
                self.require_any_work(f"with {name} set, which the script's text does not name (a comment will do)")

    def task_folder(self, folder: str) -> Path:
        self.require_host("scripts")
        path = Path(folder or self.only_scripts_in or ".").absolute()
        if self.only_scripts_in and not _inside(path, self.only_scripts_in):
            self.require_any_work(f"those in {folder}")
        return path

    def script(self, folder: str, name: str) -> str:
        """The path of a script, which neither its name nor a link may lead out of the task folder."""
        root = self.task_folder(folder)
        if "\0" in name or os.path.isabs(name) or not _inside(root / name, root):
            raise JobError(f"the script {name} is outside the task folder {root}")
        if not os.path.isfile(root / name):
            raise JobError(f"there is no script {name} in the task folder {root}")
        return str(root / name)

    def scripts(self, folder: str) -> list[str]:
        """The names of a task folder's executables."""
        root = self.task_folder(folder)
        try:
            return sorted(
                path.name
                for path in root.iterdir()
                if os.path.isfile(path) and os.access(path, os.X_OK) and _inside(path, root)
            )
        except OSError as error:
            raise JobError(f"cannot list the task folder {root}: {error.strerror}") from None


def mountable_folders(given: Iterable[Path]) -> tuple[Path, ...]:
    """Refuses a folder inside another, since a job could replace it with a link to anywhere."""
    paths = sorted({path.absolute() for path in given})
    for inner, outer in permutations(paths, 2):
        if any(_inside(step, outer) for step in (inner, *inner.parents)):
            raise AgentError(f"--allow-mount {inner} lies in {outer}: leave it out, or name the place that it leads to")
    return tuple(Path(os.path.realpath(path)) for path in paths)


def could_run_other_code(name: str) -> bool:
    return not name.isidentifier() or name in os.environ or bool(_RUNS_OTHER_CODE.fullmatch(name))


def _inside(path: str | Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))
