"""A job, checked and prepared once for all the runs that share it."""

import os
import sys
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache

from oncue.agent.attempts import words
from oncue.agent.attempts.masking import Secrets
from oncue.agent.errors import JobError
from oncue.agent.policy import Policy
from oncue.agent.process.commands import Finished, run_command
from oncue.agent.process.protocol import GRACE, Account, Command, Environment
from oncue.taskfile.zones import load_zone
from oncue.v1.job_pb2 import Job
from oncue.v1.values_pb2 import Words

NO_SECRETS = Secrets(())
_ONLY_ZERO = frozenset([0])
_FILE_SYSTEM = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Prepared:
    """Its methods and lazy parts raise JobError for what the agent's policy refuses."""

    def __init__(self, job: Job, policy: Policy) -> None:
        self.job = job
        self.policy = policy
        self.action = job.WhichOneof("action")
        self.kind = "image" if job.HasField("image") else self.action or ""
        """Chooses its executor."""
        self.params = to_dict(job.params)
        self.env = to_dict(job.env)
        self.user = job.user
        self.cwd = cwd = job.cwd
        if cwd and cwd.replace(os.sep, "/").split("/")[0] == "~":
            self.cwd = os.path.expanduser(f"~{job.user}{cwd[1:]}")
        elif cwd:
            self.cwd = os.path.expanduser(cwd)
        self.is_incomplete = bool(job.ship or job.env_files)
        """Whether each attempt must first fetch or read something for it."""
        self.needs_folder = bool(self.user) or self.kind not in ("run", "script", "call")
        """Whether an attempt's files must be in one folder, to be handed to another user or mounted."""
        self.ok_exit_codes = frozenset(codes) if (codes := job.ok_exit_codes) else _ONLY_ZERO
        self.lease = job.lease_micros
        self.timeout = job.timeout_micros
        self.secrets = Secrets(secrets) if (secrets := job.secrets) else NO_SECRETS
        self.may_start = job.may_start
        self._timezone = job.timezone or "UTC"

    @cached_property
    def command(self) -> Command:
        self.policy.require_any_work("commands")
        return words.command(self.job.run, self.job.shell)

    def variables(self) -> dict[str, str]:
        """What the task adds to the environment."""
        variables = self.env | self.params
        self.policy.check_variables(variables)
        variables["ONCUE_TASK"] = self.job.task
        return variables

    @cached_property
    def environment(self) -> Environment:
        """Shared between runs: copy it before adding to it."""
        own = {"PWD": os.path.abspath(self.cwd)} if self.cwd else {}
        if account := self.policy.account(self.user):
            own |= {"HOME": account.home, "USER": account.name, "LOGNAME": account.name}
        return self.policy.environment | encode(own | self.variables())

    def due_text(self, micros: int) -> str:
        """In the task's zone, so that the date in it is the business date."""
        return _time_text(micros, self._timezone)

    def script_command(self, name: str, args: Words) -> Command:
        if self.job.HasField("shell"):
            self.policy.require_any_work("with a `shell`")
        path = self.policy.script(self.job.folder, name)
        return Command([path] if name.lower().endswith(".lnk") else [path, *words.arguments(args)])

    def in_context(self, command: Command, env: Environment, account: Account | None) -> Command:
        """Gives a command this job's working folder and user."""
        within = os.path.realpath(folder) if self.cwd and (folder := self.policy.only_scripts_in) else ""
        return Command(command.argv, env, self.cwd, account, within, command.stdin, command.script)

    async def run_script(
        self,
        name: str,
        args: Words,
        variables: Mapping[str, str],
        *,
        timeout: float | None = None,
        stdin: str | os.PathLike[str] | None = None,
        on_output: Callable[[bytes], None] | None = None,
        grace: float = GRACE,
    ) -> Finished:
        """Runs a script of the task folder as the job's user, with its environment and `variables`: see run_command."""
        command = self.script_command(name, args)._replace(stdin=os.fspath(stdin or ""))
        return await run_command(
            self.in_context(command, self.environment | encode(variables), self.policy.account(self.user)),
            timeout=timeout,
            on_output=on_output,
            lease=self.lease if self.action else 0,
            grace=grace,
        )


@lru_cache(64)  # Runs that come together are mostly due together.
def _time_text(micros: int, timezone: str) -> str:
    try:
        zone = load_zone(timezone)
    except KeyError:
        raise JobError(f"the agent does not know the time zone {timezone}: upgrade its tzdata") from None
    return (_EPOCH + timedelta(0, 0, micros)).astimezone(zone).isoformat().replace("+00:00", "Z")


def to_dict(field: Mapping[str, str]) -> dict[str, str]:
    """For a protobuf map, which `dict` takes twice as long to read."""
    return {name: field[name] for name in field} if field else {}


def encode(variables: Mapping[str, str]) -> Environment:
    return {name.encode(*_FILE_SYSTEM): value.encode(*_FILE_SYSTEM) for name, value in variables.items()}
