"""A queue's state as operators set it, and pauses that end by themselves."""

from oncue.server.engine import timers
from oncue.server.engine.state import Queue, State
from oncue.server.engine.statuses import OPEN
from oncue.v1 import queue_pb2


def set_state(state: State, queue: Queue, new: queue_pb2.Queue.State.ValueType, until: int = 0) -> None:
    queue.state = new
    open_at(state, queue, until)
    state.wake_queue(queue)
    state.changes.put("queue_states", (queue.definition.name,), new, until)


def open_at(state: State, queue: Queue, at: int) -> None:
    """0 is never."""
    timers.cancel(state, queue.open_timer)
    queue.paused_until = at
    queue.open_timer = timers.set_alarm(state, at, _open, queue) if at else None


def _open(state: State, queue: Queue, at: int) -> None:
    set_state(state, queue, OPEN)
