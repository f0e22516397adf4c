"""Delivers the notices that the engine has stored: at least once, and in order for each task and receiver."""

import asyncio
import importlib
import logging
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from oncue.server.definitions.model import Plan
from oncue.server.engine.alerts import notices
from oncue.server.engine.decisions import note
from oncue.server.engine.outboxes import Notice, Outbox
from oncue.server.engine.persistence.saving import Batch
from oncue.server.errors import Unavailable
from oncue.server.explain.notifications import failure
from oncue.server.notify import messages
from oncue.server.notify.digests import DigestPlanner, Message
from oncue.server.runtime.core import Core
from oncue.server.schedules import show_span
from oncue.server.times import DAY
from oncue.v1.values_pb2 import Problem

T = TypeVar("T")
log = logging.getLogger(__name__)

SEND_TIMEOUT_SECONDS = 60.0
POLL_SECONDS = 1.0
OUTBOXES_POLLED_A_SECOND = 10_000  # outboxes, so that a vast outage leaves the loop time for its other work
GIVE_UP_AFTER = 3 * DAY
MAX_SENDS_TO_ONE_ADDRESS = 2
MAX_PROBLEMS = 100
# A message that some targets of an address took is tried this often in all. Later ones wait behind it meanwhile.
MAX_PARTIAL_TRIES = 5


async def notify_for_ever(core: Core, console_url: str) -> None:
    notifier = Notifier(core, console_url)
    core.on_commit.append(notifier.committed)
    try:
        notifier.route_all()
        await asyncio.Future()
    finally:
        core.on_commit.remove(notifier.committed)
        for worker in notifier.workers.values():
            worker.cancel()


async def check_addresses(core: Core, plan: Plan) -> None:
    """Adds a problem for each unusable `notify` address: an error for one in the file, else a warning."""
    places: dict[str, tuple[str, int, bool]] = {}
    for task in plan.revision.tasks if not plan.failed else ():
        for index, (_, secret) in enumerate(task.notify):
            if url := plan.secrets.get(secret) or core.access.secret(task.project, secret):
                places.setdefault(url, (task.name, index, secret not in plan.secrets))
    if not places:
        return
    faults = await _with_receivers(lambda receivers: {url: fault for url in places if (fault := receivers.fault(url))})
    for url, fault in islice(faults.items(), MAX_PROBLEMS):
        name, index, warning = places[url]
        path = ("tasks", name, "notify", str(index), "to")
        plan.problems.append(Problem(path=path, message=f"`to` cannot be used: {fault}", warning=warning))


@dataclass(slots=True)
class PartialDelivery:
    reached: set[str] = field(default_factory=set)  # the targets that have the notice
    tries: int = 0


@dataclass(slots=True)
class Address:
    partial: dict[Notice, PartialDelivery] = field(default_factory=dict)
    planner: DigestPlanner = field(default_factory=DigestPlanner)
    turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_SENDS_TO_ONE_ADDRESS))


class Notifier:
    """Each address has a worker while anything waits for it. The address None is for what can only be dropped."""

    def __init__(self, core: Core, console_url: str) -> None:
        self.core = core
        self._console_url = console_url
        self.workers: dict[str | None, asyncio.Task[None]] = {}
        self._addresses: dict[str | None, Address] = defaultdict(Address)
        self._routes: dict[Outbox, str | None] = {}

    def committed(self, batch: Batch) -> None:
        if self.workers and not batch.changes.rows.keys().isdisjoint(("secrets", "definitions")):
            self.route_all()
        posted = self.core.state.posted
        for outbox in posted:
            self._route(outbox)
        posted.clear()

    def route_all(self) -> None:
        for outbox in self.core.state.outboxes.values():
            if outbox.waiting:
                self._route(outbox)

    def _route(self, outbox: Outbox) -> None:
        url = self._url(outbox)
        if (before := self._routes.get(outbox, url)) != url:
            self._addresses[before].planner.remove(outbox)
        self._routes[outbox] = url
        self._addresses[url].planner.add(outbox)
        if url not in self.workers:
            self.workers[url] = asyncio.create_task(self._work(url))

    def _url(self, outbox: Outbox) -> str | None:
        """None once the receiver is taken off its task. What a deleted task left is still sent."""
        task = self.core.state.tasks.get(outbox.task)
        if task and outbox not in notices.outboxes_of(self.core.state, task):
            return None
        return self.core.access.secret(outbox.project, outbox.secret)

    async def _work(self, url: str | None) -> None:
        planner = self._addresses[url].planner
        while planner:
            if not (message := planner.take(self.core.advance())):
                await asyncio.sleep(max(POLL_SECONDS, len(planner) / OUTBOXES_POLLED_A_SECOND))
                continue
            try:
                done = await self._attempt(message, url)
            except Unavailable:
                await asyncio.sleep(POLL_SECONDS)  # the core reports a failing store
                continue
            except Exception:
                log.exception("a notification of %s could not be prepared", messages.subject(list(message)))
                done = False
            planner.tried(self.core.advance(), message, done)
        self._addresses[url].partial.clear()
        del self.workers[url]

    async def _attempt(self, message: Message, url: str | None) -> bool:
        """Says whether the message is done with."""
        done, problem = (True, "its address has been removed") if url is None else await self._deliver(message, url)
        problems: dict[str, list[Outbox]] = defaultdict(list)
        with self.core.command(new_work=False) as state:
            for outbox, tried in message.items():
                ended = [notice for notice in tried if done or state.now - notice.at > GIVE_UP_AFTER]
                notices.settle(state, outbox, ended)
                given_up = f"; it was given up after {show_span(GIVE_UP_AFTER)}" if ended and not done else ""
                # Only a change is recorded, so that a dead receiver fills neither the log nor the store.
                if problem is not None and outbox.problem != problem + given_up and self._routes[outbox] == url:
                    outbox.problem = problem + given_up
                    problems[outbox.problem].append(outbox)
            for outboxes in problems.values():
                self._report(outboxes)
        return done

    async def _deliver(self, message: Message, url: str) -> tuple[bool, str | None]:
        """Whether it is done with, and what went wrong. That is None if there was nothing to send after all."""
        core, turns = self.core, self._addresses[url].turns
        for notice in chain.from_iterable(message.values()):
            notice.taken = True
        await core.commit()
        told, outputs = await core.read(partial(messages.with_outputs, message, core.state.first_run_id))
        if not told:
            return True, None
        word, title, text, output = messages.compose(core.state, told, outputs, self._console_url)
        await turns.acquire()
        if not core.store.trusted():
            turns.release()
            raise Unavailable("this server cannot tell whether it still leads")
        partial_by_notice = self._addresses[url].partial
        earlier = {notice: partial_by_notice.pop(notice, PartialDelivery()) for notice in chain(*told.values())}
        reached = set.intersection(*(delivery.reached for delivery in earlier.values()))
        sending = _with_receivers(lambda receivers: receivers.send(url, word, title, text, output, reached))
        # A send that hangs keeps its turn, so a receiver ties up only so many threads.
        sending.add_done_callback(lambda _: turns.release())
        await asyncio.wait([sending], timeout=SEND_TIMEOUT_SECONDS)
        if not sending.done():
            done, problem = False, "it did not answer in time"
        else:
            done, problem = (False, str(error)) if (error := sending.exception()) else sending.result()
        if done or not reached:
            return done, problem
        tries = 1 + max(delivery.tries for delivery in earlier.values())
        if tries < MAX_PARTIAL_TRIES:
            partial_by_notice.update(dict.fromkeys(earlier, PartialDelivery(set(reached), tries)))
        return tries >= MAX_PARTIAL_TRIES, f"not every target was reached: {problem}"

    def _report(self, outboxes: list[Outbox]) -> None:
        """They have the same problem, or have all lost theirs."""
        first, subject = outboxes[0], messages.subject(outboxes)
        if not first.problem:
            log.info("notifications of %s reach the address in secret %s again", subject, first.secret)
            return
        log.warning("%s: %s", subject, failure(first))
        for outbox in outboxes:
            if task := self.core.state.tasks.get(outbox.task):
                note(self.core.state, task, "undelivered", failure(outbox))


def _with_receivers(function: Callable[[Any], T]) -> "asyncio.Future[T]":
    """Calls a function with the `receivers` module, in a thread that neither a pool nor the exit waits for."""
    future = Future[T]()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function(importlib.import_module("oncue.server.notify.receivers")))
        except Exception as error:
            # Its text may quote the address.
            future.set_exception(RuntimeError(f"Apprise raised {type(error).__name__}"))

    threading.Thread(target=work, name="oncue-notifier", daemon=True).start()
    return asyncio.wrap_future(future)
