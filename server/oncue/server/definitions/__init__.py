"""The one validator: turns definitions as written into a catalog that the engine can run. No clock and no I/O."""

from oncue.server.definitions.exporting import export
from oncue.server.definitions.firings import next_firings
from oncue.server.definitions.loading import load
from oncue.server.definitions.model import Author, Catalog, Options, Plan, Revision, Stored, TaskDef
from oncue.server.definitions.one_offs import one_off
from oncue.server.definitions.planning.planner import check, finish, plan, plan_deletion
from oncue.server.definitions.validation.scope import users_of

__all__ = [
    "Author",
    "Catalog",
    "Options",
    "Plan",
    "Revision",
    "Stored",
    "TaskDef",
    "check",
    "export",
    "finish",
    "load",
    "next_firings",
    "one_off",
    "plan",
    "plan_deletion",
    "users_of",
]
