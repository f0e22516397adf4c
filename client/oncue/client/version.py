"""The release that is installed, whichever distribution it came in."""

from contextlib import suppress


def installed_version() -> str:
    from importlib import metadata  # slow to import

    for name in ("oncue", "oncue-agent", "oncue-client"):
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(name)
    return "unknown"
