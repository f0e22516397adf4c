"""The statuses of runs and the states of queues, by short names."""

from typing import Final, TypeAlias

from oncue.v1 import queue_pb2, run_pb2

Status: TypeAlias = run_pb2.Run.Status.ValueType
READY: Final = run_pb2.Run.STATUS_READY
RUNNING: Final = run_pb2.Run.STATUS_RUNNING
COMPLETED: Final = run_pb2.Run.STATUS_COMPLETED
HELD: Final = run_pb2.Run.STATUS_HELD
FAILED: Final = run_pb2.Run.STATUS_FAILED
ABORTED: Final = run_pb2.Run.STATUS_ABORTED
LOST: Final = run_pb2.Run.STATUS_LOST
CANCELLED: Final = run_pb2.Run.STATUS_CANCELLED
FINAL: Final = (COMPLETED, FAILED, ABORTED, LOST, CANCELLED)
WORDS: Final[dict[int, str]] = {
    number: name.removeprefix("STATUS_").lower() if number else "" for name, number in run_pb2.Run.Status.items()
}


def how_it_ended(status: int) -> str:
    """A verb: "failed", but "was lost"."""
    return WORDS[status] if status in (COMPLETED, FAILED) else f"was {WORDS[status]}"


OPEN: Final = queue_pb2.Queue.STATE_OPEN
PAUSED: Final = queue_pb2.Queue.STATE_PAUSED
DISABLED: Final = queue_pb2.Queue.STATE_DISABLED
