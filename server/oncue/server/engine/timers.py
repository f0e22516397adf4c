"""Alarms on the wall clock."""

from heapq import heapify, heappop, heappush

from oncue.server.engine.state import Alarm, State, Timer

AT, ALARM, SUBJECT = 0, 3, 4  # places in a Timer


def set_alarm(state: State, at: int, alarm: Alarm, subject: object, priority: int = 0) -> Timer:
    """Alarms of one moment ring in priority order, so a herd that is cut into slices still starts in that order."""
    state.timers_set += 1
    timer = [at, priority, state.timers_set, alarm, subject]
    heappush(state.timers, timer)
    return timer


def cancel(state: State, timer: Timer | None) -> None:
    """A heap cannot drop an entry cheaply, so it is rebuilt once half of it has been cancelled."""
    if timer and timer[ALARM]:
        timer[ALARM] = timer[SUBJECT] = None
        state.timers_cancelled += 1
        if 2 * state.timers_cancelled > len(state.timers):
            state.timers[:] = [timer for timer in state.timers if timer[ALARM]]
            heapify(state.timers)
            state.timers_cancelled = 0


def next_alarm(state: State) -> int | None:
    return state.timers[0][AT] if state.timers else None


def ring(state: State, limit: int) -> None:
    timers = state.timers
    while limit and timers and timers[0][AT] <= state.now:
        at, _, _, alarm, subject = timer = heappop(timers)
        if alarm:
            timer[ALARM] = timer[SUBJECT] = None
            alarm(state, subject, at)
        else:
            state.timers_cancelled -= 1
        limit -= 1
