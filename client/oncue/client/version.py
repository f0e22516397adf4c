"""The release that is installed, whichever distribution it came in."""

from contextlib import suppress


def _installed() -> tuple[str, str]:
    from importlib import metadata  # slow to import

    for name in ("oncue", "oncue-agent", "oncue-client"):
        with suppress(metadata.PackageNotFoundError):
            return name, metadata.version(name)
    return "oncue", "unknown"


def installed_version() -> str:
    return _installed()[1]


def how_to_install(extra: str) -> str:
    return f"pip install '{_installed()[0]}[{extra}]'"
