"""A caller, and what its roles allow."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from oncue.server.errors import Denied, Unauthenticated
from oncue.v1 import access_service_pb2 as pb

VIEWER = pb.ROLE_VIEWER
OPERATOR = pb.ROLE_OPERATOR
EDITOR = pb.ROLE_EDITOR
ADMIN = pb.ROLE_ADMIN

ALL_PROJECTS = "*"
NO_TOKEN = 'this call needs a token, sent as "authorization: Bearer TOKEN"'


def role_name(role: int) -> str:
    return pb.Role.Name(pb.Role.ValueType(role)).removeprefix("ROLE_").lower()


@dataclass(frozen=True, slots=True)
class Caller:
    user: str = ""
    token_id: str = ""
    roles: Mapping[str, int] = field(default_factory=dict)  # by project
    queues: frozenset[str] | None = None  # set for an agent's token, which has no roles
    attempt: tuple[int, int] | None = None  # for a job's own token: its run's id and its lease's token
    in_person: bool = False  # a browser that has signed in through OpenID Connect
    project: str = ""  # the one in which this call's bare names are looked up; without it, any that the caller sees
    prefers_default: bool = False  # a bare name that several projects have is the default one's, as in a console link

    @property
    def is_admin(self) -> bool:
        return self.roles.get(ALL_PROJECTS) == ADMIN

    def may(self, role: int, project: str) -> bool:
        return self.roles.get(ALL_PROJECTS, 0) >= role or self.roles.get(project, 0) >= role

    def projects(self, role: int) -> frozenset[str] | None:
        """The projects in which the caller has the role. None stands for all."""
        if self.may(role, ALL_PROJECTS):
            return None
        return frozenset(project for project, held in self.roles.items() if held >= role)

    def require(self, role: int, project: str) -> None:
        if not self.may(role, project):
            raise self._refusal(role, "all projects" if project == ALL_PROJECTS else f'project "{project}"')

    def require_anywhere(self, role: int) -> None:
        if max(self.roles.values(), default=0) < role:
            raise self._refusal(role, "some project")

    def require_admin(self) -> None:
        self.require(ADMIN, ALL_PROJECTS)

    def _refusal(self, role: int, where: str) -> Denied | Unauthenticated:
        if not self.user and self.queues is None:
            return Unauthenticated(NO_TOKEN)
        who = f'user "{self.user}"' if self.queues is None else "an agent's token"
        return Denied(f"this needs the {role_name(role)} role in {where}, which {who} does not have")


ANONYMOUS = Caller()
