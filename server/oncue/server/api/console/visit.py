"""One request for a page, and the table of pages."""

import hashlib
import re
import secrets
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from oncue.server.access import ANONYMOUS, VIEWER, Caller
from oncue.server.access.callers import ALL_PROJECTS
from oncue.server.api.console import rendering
from oncue.server.api.console.forms.form import Form
from oncue.server.api.console.sessions import Cookies, Session
from oncue.server.api.operations.lookups import may_use
from oncue.server.definitions.model import Kind, Stored
from oncue.server.errors import Unauthenticated
from oncue.server.names import relative_name
from oncue.server.runtime.core import Core

M = TypeVar("M")
T = TypeVar("T")

PAGE_SIZE = 50
# A second slash or a backslash would lead to another host.
OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


@dataclass(slots=True)
class Visit:
    request: Request
    cookies: Cookies
    session: Session | None = None
    caller: Caller = ANONYMOUS
    query: Form = field(default_factory=Form)
    form: Form = field(default_factory=Form)
    now: int = field(default_factory=lambda: time.time_ns() // 1000)
    core: Core = field(init=False)
    only_project: str = ""
    new_key: str = field(default_factory=lambda: secrets.token_urlsafe(12))

    @property
    def key(self) -> str:
        """Marks the forms of one loading of a page. It outlasts live refreshes and refusals."""
        return self.form["key"] or self.request.headers.get("oncue-refresh") or self.new_key

    @property
    def call_key(self) -> str:
        """For an operation that makes runs. One page's key serves all its buttons, so this adds what was sent."""
        return self.form["key"] and hashlib.sha256(repr((self.here, self.form.pairs)).encode()).hexdigest()

    @property
    def posted(self) -> bool:
        return self.request.method == "POST"

    @property
    def name(self) -> str:
        """The task, queue or run that the path names."""
        return str(self.request.path_params["name"]).replace(":", "/", 1)

    @property
    def task_name(self) -> str:
        """A typed address may leave the project out. A form never does, and must not reach a namesake."""
        return relative_name("", self.name) if self.posted else self.name

    @property
    def here(self) -> str:
        path, query = (self.request.scope[part].decode("latin-1") for part in ("raw_path", "query_string"))
        return f"{path}?{query}".removesuffix("?")

    def signed_in_as(self) -> Caller | None:
        """With the rights that the session's token has at this moment."""
        access, session = self.core.access, self.cookies.session(self.request)
        token_id = access.sign_ins.token_of(session.sign_in_id, time.time_ns() // 1000) if session else ""
        try:
            caller = access.caller_for_token(token_id)
        except Unauthenticated:
            return None
        # Someone whom the provider has not confirmed lately has no roles, and gets them back by signing in.
        return None if caller.in_person and not caller.roles else replace(caller, prefers_default=True)

    @property
    def projects(self) -> list[str]:
        return sorted(project for project in self.core.state.catalog.projects if self.caller.may(VIEWER, project))

    def sees(self, kind: str, name: str) -> bool:
        """Whether there is a page of this task or queue for the visitor."""
        if kind == "queue":
            queue = self.core.state.queues.get(name)
            return queue is not None and may_use(self.caller, queue, VIEWER)
        task = self.core.state.tasks.get(name)
        return task is not None and self.caller.may(VIEWER, task.definition.project)

    def narrow_to_project(self) -> None:
        """Applies a list's project filter: the page then shows what someone with a role in only that project sees."""
        self.only_project = self.query["project"]

    @property
    def _acting(self) -> Caller:
        if not self.only_project:
            return self.caller
        role = max(self.caller.roles.get(project, 0) for project in (ALL_PROJECTS, self.only_project))
        return replace(self.caller, roles={self.only_project: role})

    def visible(self, kind: Kind) -> Iterator[Stored]:
        caller = self._acting
        return (row for row in self.core.state.catalog.stored[kind].values() if caller.may(VIEWER, row.project))

    def call(self, operation: Callable[[Core, Caller, M], T], message: M) -> T:
        return operation(self.core, self._acting, message)

    def page(self, template: str, *, status: int = 0, **values: Any) -> Response:
        # A refresh, or a form's late preview, must not use up the notice that another page is about to show.
        notice = {} if self.posted or "oncue-refresh" in self.request.headers else self.cookies.notice(self.request)
        if self.session:
            values.setdefault("zone", self.core.store.timezone)
        html = rendering.render(template, visit=self, form=self.form, query=self.query, notice=notice, **values)
        response = HTMLResponse(html, status or self.form.status)
        if notice:
            self.cookies.drop_notice(response)
        return response

    def done(self, notice: str, to: str = "", *, tone: str = "good") -> Response:
        """Ends an action: goes on to a page, by default the one that it came from, which says what was done."""
        response = RedirectResponse(to or self.came_from, 303)
        if notice:
            self.cookies.leave_notice(self.request, response, notice, tone)
        return response

    @property
    def came_from(self) -> str:
        path = self.form["back"] or self.query["back"]
        return path if OWN_PATH.fullmatch(path) else "/"


Handler = Callable[[Visit], Awaitable[Response]]


@dataclass(frozen=True, slots=True)
class Page:
    path: str
    methods: tuple[str, ...]
    handler: Handler
    public: bool


PAGES: list[Page] = []


def page(path: str, *methods: str, public: bool = False) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        PAGES.append(Page(path, methods or ("GET",), handler, public))
        return handler

    return register
