"""Reads the secrets that a task keeps in files on this machine: `env: {NAME: {file: PATH}}`."""

import asyncio
import os
import stat
from functools import partial

from oncue.agent.errors import JobError
from oncue.agent.policy import Policy
from oncue.agent.process.commands import run_command
from oncue.agent.process.protocol import Account, Command
from oncue.agent.threads import in_thread
from oncue.v1.job_pb2 import Job

MAX_BYTES = 64 << 10
TIMEOUT_SECONDS = 30


async def fill_in(job: Job, policy: Policy) -> None:
    """Moves them into the job's variables and masked texts. They are read for each attempt, so a file may change."""
    policy.require_any_work("with secrets from files")
    account = policy.account(job.user)
    for name, path in sorted(job.env_files.items()):
        try:
            value = _as_text(await _read(path, account))
        except (JobError, OSError) as error:
            cause = "it did not answer" if isinstance(error, TimeoutError) else getattr(error, "strerror", "") or error
            raise JobError(f"cannot read {name} from {path}: {cause}") from None
        job.env[name] = value
        job.secrets.append(value)
    job.env_files.clear()


async def _read(path: str, account: Account | None) -> bytes:
    if path.startswith("~/"):
        path = os.path.join(account.home if account else os.path.expanduser("~"), path[2:])
    if account is None:
        return await asyncio.wait_for(in_thread(partial(_read_as_agent, path)), TIMEOUT_SECONDS)
    # Only a process of that user is sure to have just their rights.
    command = Command(["/bin/cat", "--", os.path.abspath(path)], {b"LC_ALL": b"C"}, "/", account)
    done = await run_command(command, timeout=TIMEOUT_SECONDS, limit=MAX_BYTES)
    if done.code:
        raise JobError(
            f"{done.stderr.decode(errors='replace').strip().rpartition(': ')[2]} for the user {account.name}"
        )
    return done.stdout


def _read_as_agent(path: str) -> bytes:
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise JobError("it is not a plain file")
    with open(path, "rb") as file:
        return file.read(MAX_BYTES + 1)


def _as_text(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise JobError("it is over the limit of 64 KiB")
    try:
        text = data.decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
    except UnicodeDecodeError:
        raise JobError("it is not UTF-8 text") from None
    if not text or "\0" in text:
        raise JobError("it holds a NUL character" if text else "it is empty")
    return text
