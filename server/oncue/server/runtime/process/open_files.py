"""Shares the process's open files between the two ports, so that neither can starve the other or the store."""

import resource

WANTED = 65_536


def raise_limit() -> None:
    """Most systems start a process with 1,024, which is too few for a large fleet."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (WANTED, 10_240):  # macOS refuses more than the second, whatever its hard limit says
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        try:
            if soft != resource.RLIM_INFINITY and soft < allowed:
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
        except (OSError, ValueError):
            continue
        return


def max_http_connections() -> int:
    return min(_limit() // 4, 4096)


def max_rpc_connections() -> int:
    return _limit() * 5 // 8


def _limit() -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return WANTED if soft == resource.RLIM_INFINITY else min(soft, WANTED)
