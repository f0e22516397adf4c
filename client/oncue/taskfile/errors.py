"""What is wrong with the form of a task file."""

from collections.abc import Iterable
from dataclasses import dataclass

# More than anyone reads; it bounds the time and memory that a wholly wrong file takes.
MAX_FAULTS = 1000


@dataclass(slots=True)
class Fault:
    message: str
    path: tuple[str, ...] = ()
    # From 1; 0 where there is no line.
    line: int = 0
    # Set if it is not the file that was asked for, but one that goes with it.
    file: str = ""

    def show(self, name: str) -> str:
        """FILE:LINE: KEY: message, with the parts that are known."""
        name = self.file or name
        place = f"{name}:{self.line}" if self.line else name
        keys = ".".join(key if key.isprintable() and len(key) <= 200 else repr(key[:60]) for key in self.path)
        return ": ".join(part for part in (place, keys, self.message) if part)


class TaskFileError(ValueError):
    """Holds every fault that was found; `errors` has a line of text for each."""

    def __init__(self, faults: Iterable[Fault], name: str = "", *, inputs: Iterable[str] = ()) -> None:
        super().__init__()
        self.faults = list(faults)
        self.name = name
        self.inputs = list(inputs)  # the other files and folders that were looked at

    @property
    def errors(self) -> list[str]:
        faults = sorted(self.faults, key=lambda fault: (fault.file, fault.line))[:MAX_FAULTS]
        if len(self.faults) > MAX_FAULTS:
            faults.append(Fault(f"stopped after {MAX_FAULTS} errors"))
        return [fault.show(self.name) for fault in faults]

    def __str__(self) -> str:
        return "\n".join(self.errors)
