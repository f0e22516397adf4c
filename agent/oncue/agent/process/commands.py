"""Runs a command to its end and returns what it printed: for watches, conditions and item updates."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from oncue.agent.errors import JobError
from oncue.agent.process import protocol
from oncue.agent.process.client import Supervisor
from oncue.agent.process.protocol import GRACE, Command, Exit
from oncue.agent.process.system import describe_exit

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
    command: Command,
    *,
    timeout: float | None = None,
    limit: int = 16 << 20,
    on_output: Callable[[bytes], None] | None = None,
    lease: int = 0,
    grace: float = GRACE,
) -> Finished:
    """Raises JobError if it cannot start or prints over `limit` bytes, and TimeoutError after `timeout` seconds.

    On those, and when cancelled, the whole tree is gone before this returns. With `on_output`, both streams go there
    and none is kept.
    """
    exited: asyncio.Future[Exit] = asyncio.get_running_loop().create_future()
    stdout, stderr = bytearray(), bytearray()

    def printed(stream: int, data: bytes) -> None:
        if on_output:
            on_output(data)
        elif stream:
            stderr.extend(data)
            del stderr[:-_ERRORS_KEPT]
        elif len(stdout) <= limit:
            stdout.extend(data)
            if len(stdout) > limit:
                process.stop(grace=0)

    process = Supervisor.current().helper(command, split=not on_output, lease=lease)
    process.on_printed, process.on_exit = printed, exited.set_result
    try:
        ending = await asyncio.wait_for(asyncio.shield(exited), timeout)
    finally:
        if not exited.done():
            process.stop(grace=grace)
            await asyncio.shield(exited)
    if len(stdout) > limit:
        raise JobError(f"{command.argv[0]} printed more than the limit of {limit / (1 << 20):g} MiB")
    if ending.cause == protocol.CANNOT_START:
        raise JobError(ending.detail)
    if ending.cause or ending.code is None:
        why = "the agent's supervisor died" if ending.cause == protocol.ORPHANED else "its lease was running out"
        raise JobError(f"{command.argv[0]} was stopped, since {why}")
    return Finished(ending.code, bytes(stdout), bytes(stderr))
