"""Runs a command to its end and returns what it printed: for watches, conditions and item updates."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from oncue.agent.errors import JobError
from oncue.agent.process import reaper
from oncue.agent.process.child import Account, Environment, Process, describe_exit
from oncue.agent.process.environment import inherited

_ERRORS_KEPT = 4096


@dataclass(frozen=True)
class Finished:
    code: int
    """The exit code, or minus the signal that ended it."""
    stdout: bytes
    stderr: bytes
    """Only the end."""

    @property
    def failure(self) -> str:
        """A clause such as "exited with code 2: no such table", or "" if it succeeded. Secrets are not masked."""
        if not self.code:
            return ""
        return ": ".join([describe_exit(self.code), *self.stderr.decode(errors="replace").strip().splitlines()[-1:]])


async def run_command(
    argv: Sequence[str],
    *,
    timeout: float | None = None,
    env: Environment | None = None,
    cwd: str = "",
    account: Account | None = None,
    stdin: str | os.PathLike[str] | None = None,
    limit: int = 16 << 20,
    on_output: Callable[[bytes], None] | None = None,
    lease: int = 0,
    grace: float = reaper.GRACE,
) -> Finished:
    """Raises JobError if it cannot start or prints over `limit` bytes, and TimeoutError after `timeout` seconds.

    On those, and when cancelled, the whole tree is gone before this returns. `stdin` names a file. With `on_output`,
    both streams go there and none is kept.
    """
    loop = asyncio.get_running_loop()
    exited: asyncio.Future[int] = loop.create_future()
    stdout, stderr = bytearray(), bytearray()

    def keep_output(data: bytes) -> None:
        if len(stdout) <= limit:
            stdout.extend(data)
        else:
            process.stop(0)

    def keep_errors(data: bytes) -> None:
        stderr.extend(data)
        del stderr[:-_ERRORS_KEPT]

    with ExitStack() as files:
        process = Process(
            loop,
            argv,
            inherited() if env is None else env,
            on_output or keep_output,
            exited.set_result,
            on_errors=None if on_output else keep_errors,
            cwd=cwd,
            account=account,
            stdin=files.enter_context(open(stdin, "rb")).fileno() if stdin else None,
            lease=lease,
        )
    try:
        code = await asyncio.wait_for(asyncio.shield(exited), timeout)
    finally:
        process.stop(grace)
        await asyncio.shield(exited)
    if len(stdout) > limit:
        raise JobError(f"{argv[0]} printed more than the limit of {limit / (1 << 20):g} MiB")
    return Finished(code, bytes(stdout), bytes(stderr))
