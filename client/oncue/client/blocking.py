"""The blocking client: the same calls, run over a transport that never suspends."""

import copy
import functools
import os
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Sequence
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from oncue.client.batching import Sender
from oncue.client.calls import Calls
from oncue.client.settings import resolve
from oncue.client.transport import BlockingTransport

P = ParamSpec("P")
T = TypeVar("T")


def _finish(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise RuntimeError("a blocking call was suspended")


def _call(method: Callable[Concatenate[Calls, P], Coroutine[Any, Any, T]]) -> Callable[Concatenate["Client", P], T]:
    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return _finish(method(self._calls, *args, **kwargs))

    return functools.update_wrapper(call, method)


def _stream(
    method: Callable[Concatenate[Calls, P], AsyncGenerator[T, None]],
) -> Callable[Concatenate["Client", P], Generator[T, None, None]]:
    def stream(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> Generator[T, None, None]:
        items = method(self._calls, *args, **kwargs)
        try:
            while True:
                yield _finish(items.asend(None))
        except StopAsyncIteration:
            return
        finally:
            _finish(items.aclose())

    return functools.update_wrapper(stream, method)


class Client:
    """Calls an oncue server. Threads may share one.

    `server` is an address, or several; `retry_for` is how many seconds to keep trying while none can take a call.
    With `project`, bare names and lists are that project's. What is not given comes from ONCUE_SERVER, ONCUE_TOKEN,
    ONCUE_CA_FILE, ONCUE_PLAINTEXT and ONCUE_PROJECT, or else from the data folder of the server on this machine.
    """

    def __init__(
        self,
        server: str | Sequence[str] | None = None,
        *,
        token: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        plaintext: bool | None = None,
        retry_for: float | None = None,
        project: str | None = None,
    ) -> None:
        settings = resolve(server, token=token, ca_file=ca_file, plaintext=plaintext, project=project)
        self._transport = BlockingTransport(settings, retry_for)
        self._calls = Calls(self._transport, Sender(self._transport))

    def with_token(self, token: str) -> Self:
        """A client that shares this one's connections and calls as someone else. Close only the original."""
        other = copy.copy(self)
        other._transport = self._transport.with_token(token)
        other._calls = Calls(other._transport, Sender(other._transport))
        return other

    def close(self) -> None:
        _finish(self._transport.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    run = _call(Calls.run)
    run_many = _call(Calls.run_many)
    submit = _call(Calls.submit)
    submit_repeating = _call(Calls.submit_repeating)
    fire = _call(Calls.fire)
    retry = _call(Calls.retry)
    backfill = _call(Calls.backfill)
    cancel_backfill = _call(Calls.cancel_backfill)

    get_run = _call(Calls.get_run)
    wait = _call(Calls.wait)
    runs = _call(Calls.runs)
    watch_runs = _stream(Calls.watch_runs)
    stream_output = _stream(Calls.stream_output)
    output = _call(Calls.output)
    search_output = _call(Calls.search_output)
    hold = _call(Calls.hold)
    release = _call(Calls.release)
    cancel = _call(Calls.cancel)
    abort = _call(Calls.abort)
    edit = _call(Calls.edit)
    failures = _call(Calls.failures)
    dismiss = _call(Calls.dismiss)
    purge = _call(Calls.purge)

    chains = _call(Calls.chains)
    backfills = _call(Calls.backfills)
    chain = _call(Calls.chain)
    watch_chain = _stream(Calls.watch_chain)
    wait_chain = _call(Calls.wait_chain)
    retry_chain = _call(Calls.retry_chain)
    abort_chain = _call(Calls.abort_chain)
    approve = _call(Calls.approve)
    reject = _call(Calls.reject)

    tasks = _call(Calls.tasks)
    get_task = _call(Calls.get_task)
    set_enabled = _call(Calls.set_enabled)
    reset_trigger = _call(Calls.reset_trigger)
    probe = _call(Calls.probe)
    next_firings = _call(Calls.next_firings)
    preview_schedule = _call(Calls.preview_schedule)
    decisions = _call(Calls.decisions)
    why = _call(Calls.why)
    queues = _call(Calls.queues)
    set_queue_state = _call(Calls.set_queue_state)
    scripts = _call(Calls.scripts)
    agents = _call(Calls.agents)
    limits = _call(Calls.limits)
    drain_agent = _call(Calls.drain_agent)
    resume_agent = _call(Calls.resume_agent)
    restart_agent = _call(Calls.restart_agent)
    forget_agent = _call(Calls.forget_agent)

    apply = _call(Calls.apply)
    export = _call(Calls.export)
    revisions = _call(Calls.revisions)
    delete = _call(Calls.delete)

    whoami = _call(Calls.whoami)
    set_user = _call(Calls.set_user)
    users = _call(Calls.users)
    delete_user = _call(Calls.delete_user)
    create_token = _call(Calls.create_token)
    tokens = _call(Calls.tokens)
    revoke_token = _call(Calls.revoke_token)
    set_secret = _call(Calls.set_secret)
    secrets = _call(Calls.secrets)
    delete_secret = _call(Calls.delete_secret)
    audit = _call(Calls.audit)
    server = _call(Calls.server)
    rotate_key = _call(Calls.rotate_key)
    rotate_ca = _call(Calls.rotate_ca)
    sign_in_link = _call(Calls.sign_in_link)
    backup = _stream(Calls.backup)
