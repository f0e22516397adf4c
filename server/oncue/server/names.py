"""Full names, which tell apart definitions that have the same name in different projects.

The catalog, the engine and the store key everything by full name: `sales/backup`, or plain `backup` in the default
project. Messages and task files hold the bare name, with the project beside it. Queues belong to the whole server,
and have only a bare name.
"""

DEFAULT_PROJECT = "default"


def full_name(project: str, name: str) -> str:
    # A connection's own name may hold a slash, and must not be read as another project's.
    return name if project == DEFAULT_PROJECT and "/" not in name else f"{project}/{name}"


def bare_name(full: str) -> str:
    return full.partition("/")[2] or full


def project_of(full: str) -> str:
    project, slash, _ = full.partition("/")
    return project if slash else DEFAULT_PROJECT


def absolute_name(project: str, written: str) -> str:
    """The full name of what a file of `project` calls `backup` or `hr/backup`."""
    other, slash, name = written.partition("/")
    return full_name(other, name) if slash else full_name(project, written)


def relative_name(project: str, full: str) -> str:
    """How a file of `project` writes a full name: bare if it is the project's own."""
    owner = project_of(full)
    return bare_name(full) if owner == project else f"{owner}/{bare_name(full)}"
