"""Functions run in the agent's own process. This keeps what they do to it from harming the agent and other runs."""

import os
import signal
import threading
from collections.abc import Callable
from typing import Any

from oncue.agent import capture

_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_EXIT_PATIENCE = 5.0


def protect() -> None:
    """Call it before the functions' modules are imported."""
    os.chdir, os.fchdir = _not_in_a_run(os.chdir), _not_in_a_run(os.fchdir)
    # Until it has handlers of its own, a forked child would pass the signals that it gets on to the agent's loop.
    os.register_at_fork(
        before=lambda: signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS),
        after_in_parent=_unblock,
        after_in_child=_leave_the_agent,
    )


def exit_soon(code: int) -> None:
    """Python waits at exit for threads that a function left, however long they hang."""
    timer = threading.Timer(_EXIT_PATIENCE, os._exit, (code,))
    timer.daemon = True
    timer.start()


def _not_in_a_run(change: Callable[..., None]) -> Callable[..., None]:
    def guarded(*args: Any, **kwargs: Any) -> None:
        if capture.current.get():
            raise RuntimeError("a function cannot change the working folder, which all runs share: use `run` and `cwd`")
        change(*args, **kwargs)

    return guarded


def _unblock() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)


def _leave_the_agent() -> None:
    capture.current.set(None)  # Nobody would send what it printed into its copy of the run.
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _unblock()
