"""Masks secrets in what reaches the agent's own output, as from a function's threads and subprocesses."""

import atexit
import fcntl
import os
import sys
import threading
from contextlib import suppress

from oncue.agent.attempts.masking import Secrets
from oncue.agent.process.output import Masker

_PIPE_BYTES = 1 << 20
_LAST_WORDS_SECONDS = 1.0

_secrets = Secrets(())


def hide(secrets: Secrets) -> None:
    """From now on, since a thread can outlive its run. Until the first secret, the agent's output is left alone."""
    known = _secrets.needles
    if secrets.needles and not known:
        _filter(1)
        _filter(2)
    known.extend(set(secrets.needles).difference(known))


def _filter(number: int) -> None:
    real = os.dup(number)
    source, sink = os.pipe()
    if sys.platform == "linux":
        with suppress(OSError):  # Native code may write while it keeps the reading thread from running.
            fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    os.dup2(sink, number)
    os.close(sink)
    thread = threading.Thread(target=_pass_on, args=(source, real), name="oncue-masking", daemon=True)
    thread.start()

    @atexit.register
    def finish() -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), number)
        thread.join(_LAST_WORDS_SECONDS)


def _pass_on(source: int, real: int) -> None:
    masker, more = Masker(_secrets.needles), True
    while more:
        more = bool(data := os.read(source, _PIPE_BYTES))
        shown = masker.feed(data, last=not more)
        with suppress(OSError):  # It must go on reading even if nobody listens, or writers would block.
            while shown:
                shown = shown[os.write(real, shown) :]
