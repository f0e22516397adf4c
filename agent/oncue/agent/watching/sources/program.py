"""The value that a command prints."""

import asyncio

from oncue.agent.attempts.words import command
from oncue.agent.connections.errors import SourceError
from oncue.agent.errors import JobError
from oncue.agent.process.commands import run_command
from oncue.agent.watching.sources.poll import Poll
from oncue.v1.reading_pb2 import Reading
from oncue.v1.values_pb2 import Words


def read(source: Words, poll: Poll) -> Reading:
    # On the agent's loop, so that its process tree is looked after like a job's.
    running = asyncio.run_coroutine_threadsafe(run_command(command(source), grace=0), poll.loop)
    poll.deadline.on_expiry(running.cancel)
    try:
        finished = running.result()
    except JobError as error:
        raise SourceError(str(error)) from error
    if finished.failure:
        raise SourceError(f"the program {finished.failure}")
    return poll.values.reading(finished.stdout.decode("utf-8-sig", "replace"))
