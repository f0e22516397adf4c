"""Counts a file's triggers before any is resolved. With `defaults` and shared triggers a short file has millions."""

from collections.abc import Iterable, Iterator

from oncue.server.definitions.model import Catalog
from oncue.server.names import project_of
from oncue.v1.definitions_pb2 import Definitions
from oncue.v1.trigger_pb2 import Trigger


def triggers_of_each_task(catalog: Catalog, project: str, definitions: Definitions) -> Iterator[int]:
    """With the members of each `all`."""
    stored = (trigger for name, trigger in catalog.triggers.items() if project_of(name) == project)
    shared = {trigger.name: trigger for trigger in (*stored, *definitions.triggers)}

    def count(triggers: Iterable[Trigger]) -> int:
        return sum(1 + len(shared.get(trigger.shared, trigger).all.items) for trigger in triggers)

    by_default = count(definitions.defaults.triggers)
    for task in definitions.tasks:
        yield count(task.triggers) or by_default
