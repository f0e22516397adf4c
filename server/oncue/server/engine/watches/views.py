"""A trigger's views of its source.

Most sources look the same from every agent, and have one view. But agents that share a queue may each have a folder of
their own at the watched path. So a trigger has a view of each: what one agent does not see has not gone.
"""

from typing import Any

from msgspec.structs import replace

from oncue.server.engine.memory import Scope, View
from oncue.server.engine.state import Agent, State, Trigger
from oncue.server.engine.watches import ledgers

MAX_VIEWS = 16


def source_of(trigger: Trigger) -> Any:
    assert trigger.definition.watch
    message = trigger.definition.watch.message
    return getattr(message, message.WhichOneof("source") or "")


def scope_of(trigger: Trigger) -> Scope:
    source = source_of(trigger)
    return Scope(tuple(getattr(source, "pattern", ())), getattr(source, "recursive", False))


def find(trigger: Trigger, agent: Agent, place: str) -> View:
    """The view that a reading belongs to. If there is none yet, a new one with no id."""
    assert trigger.definition.watch
    seen = trigger.seen
    same_place = [view for view in seen.views if place and view.place == place]
    same_agent = [view for view in seen.views if view.agent == agent.id]
    fitting = (same_place or same_agent) if trigger.definition.watch.is_local else seen.views
    if fitting:
        return fitting[-1]
    return View(0, checked_at=min((view.checked_at for view in seen.views), default=seen.since))


def store(state: State, trigger: Trigger, view: View) -> View:
    """Makes it the view that was read last."""
    views = trigger.seen.views
    if view.id:
        views = tuple(view if other.id == view.id else other for other in views)
    else:
        view = replace(view, id=state.next_id("watch_views"))
        views = (*_make_room(state, views), view)
    if (views, view.id) != (trigger.seen.views, trigger.seen.last_view):
        trigger.seen = replace(trigger.seen, views=views, last_view=view.id)
    return view


def _make_room(state: State, views: tuple[View, ...]) -> tuple[View, ...]:
    if len(views) < MAX_VIEWS:
        return views
    least = min(views, key=lambda view: (bool(ledgers.of(state, view).owed), view.agent in state.agents))
    ledgers.delete(state, least.id)
    return tuple(view for view in views if view is not least)
