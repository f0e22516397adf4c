"""What attempts that have started are still waiting for, on its way to the server's `why`."""

from collections.abc import Callable


class Delays:
    def __init__(self) -> None:
        self.wake: Callable[[], None] = lambda: None
        self.changes: dict[int, str] = {}
        self._current: dict[int, str] = {}

    def tell(self, token: int, text: str) -> None:
        """An empty text ends the delay."""
        if self._current.pop(token, "") != text:
            self.changes[token] = text
            self.wake()
        if text:
            self._current[token] = text

    def take_changes(self) -> dict[int, str]:
        changes, self.changes = self.changes, {}
        return changes

    def send_again(self) -> None:
        self.changes = dict(self._current)
