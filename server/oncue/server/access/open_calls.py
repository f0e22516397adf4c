"""The calls in progress, so that they can be ended when their token or their server's leadership goes."""

import asyncio
from collections.abc import Callable
from typing import Any, cast

from oncue.server.access.callers import Caller
from oncue.server.errors import Refusal


class Guard:
    """Lets `OpenCalls.end` interrupt the enclosed block, which then raises the refusal given there."""

    __slots__ = ("_open", "caller", "refusal", "task")

    def __init__(self, open_guards: set["Guard"], caller: Caller) -> None:
        self._open = open_guards
        self.caller = caller
        self.refusal: Refusal | None = None
        self.task = cast("asyncio.Task[Any]", asyncio.current_task())

    def __enter__(self) -> None:
        self._open.add(self)

    def __exit__(self, *_: object) -> None:
        self._open.discard(self)
        # Cancellations other than ours, such as the client hanging up, pass through.
        if self.refusal is not None and self.task.uncancel() == 0:
            raise self.refusal from None


class OpenCalls:
    def __init__(self) -> None:
        self._open: set[Guard] = set()

    def guard(self, caller: Caller) -> Guard:
        return Guard(self._open, caller)

    def token_ids(self) -> set[str]:
        return {guard.caller.token_id for guard in self._open}

    def end(self, chosen: Callable[[Caller], bool], kind: type[Refusal], message: str) -> list["asyncio.Task[Any]"]:
        """Interrupts the chosen callers' calls, except the one that asks, and returns their tasks."""
        asking = asyncio.current_task()
        guards = [guard for guard in self._open if guard.task is not asking and chosen(guard.caller)]
        for guard in guards:
            self._open.remove(guard)
            guard.refusal = kind(message)
            guard.task.cancel()
        return [guard.task for guard in guards]
