"""What a job with an `image` is given, whichever runtime starts it."""

import re
import shutil
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from oncue.agent.attempts import words
from oncue.agent.attempts.attempt import Attempt
from oncue.agent.errors import JobError

FILES = "/oncue"  # Inside the container: the attempt's folder, read-only.
SCRIPT = "script"  # The folder in it for a command's text, where that must be a file.
RESULT_FOLDER = "/oncue-result"
RESULT = f"{RESULT_FOLDER}/result"

_VARIABLE = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)

Value = TypeVar("Value")


class Work(NamedTuple):
    argv: list[str]
    variables: dict[str, str]
    cwd: str


def prepare(attempt: Attempt) -> Work:
    """Fills the attempt's folder, and gives all paths as the container will see them."""
    job, folder = attempt.job, attempt.make_folder().path
    job.policy.require_beyond_scripts("containers")
    if job.action != "run" or job.user:
        raise JobError("`image` goes only with `run`, and not with `user`")
    command = words.command(job.job.run, job.job.shell, windows=False)
    argv = list(command.argv)
    if command.script:
        name, content = command.script
        (folder / SCRIPT).mkdir()
        (folder / SCRIPT / name).write_bytes(content)
        argv.append(f"{FILES}/{SCRIPT}/{name}")

    def inside(text: str) -> str:
        return FILES + text.removeprefix(str(folder)) if text.startswith(f"{folder}/") else text

    variables = {name: inside(value) for name, value in (job.variables() | attempt.variables()).items()}
    if job.job.may_start and (authority := attempt.access().get("ONCUE_CA_FILE")):
        variables["ONCUE_CA_FILE"] = inside(str(shutil.copyfile(authority, folder / "ca.pem")))
    for name, value in variables.items():
        if not _VARIABLE.fullmatch(name) or "\0" in value:
            raise JobError(f"a container cannot be given the variable {name!r}")
    return Work(argv, variables | {"ONCUE_RESULT": RESULT}, inside(job.job.cwd))


def checked(read: Callable[[str], Value], text: str) -> Value:
    """The server has checked these values too, but the agent's limits must hold whatever it sends."""
    try:
        return read(text)
    except ValueError as error:
        raise JobError(f"{text!r} {error}") from None


def out_of_memory(attempt: Attempt) -> str:
    limit = attempt.job.job.image.memory
    return f"out of memory, with a limit of {limit}" if limit else "out of memory"
