"""The values under `image`. The server checks them, and the agent reads them. Each function raises ValueError."""

import re
from typing import NamedTuple

MIN_MEMORY = 6 << 20  # Docker takes no less.

_NAME = re.compile(r"[A-Za-z0-9][\w.:/@+-]{0,500}", re.ASCII)
# With one of these before its name, Podman takes an image from the files or services of its own machine.
_TRANSPORT = re.compile(r"(?:containers-storage|dir|docker-(?:archive|daemon)|oci(?:-archive)?|ostree|sif|tarball):")
_MEMORY = re.compile(r"(\d+(?:\.\d+)?) ?([KMGT])(?:I?B?)", re.IGNORECASE)
_NETWORK = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)


class Mount(NamedTuple):
    source: str
    target: str
    read_only: bool


def read_name(text: str) -> str:
    if not _NAME.fullmatch(text) or _TRANSPORT.match(text):
        raise ValueError("is not the name of an image, such as python:3.13")
    return text


def read_mount(text: str) -> Mount:
    paths = text.split(":")
    mode = paths.pop() if paths[-1] in ("ro", "rw") else ""
    if len(paths) not in (1, 2) or not all(path.startswith("/") for path in paths):
        raise ValueError("is not a mount: write /path or /path:/path-inside, and then :ro if it is only to be read")
    return Mount(paths[0], paths[-1], mode == "ro")


def read_memory(text: str) -> int:
    """In bytes. Every unit is a power of 1,024, as Docker has it."""
    if not (found := _MEMORY.fullmatch(text.strip())):
        raise ValueError("is not an amount of memory with its unit, such as 512M or 2G")
    if (size := int(float(found[1]) * 1024 ** ("KMGT".index(found[2].upper()) + 1))) < MIN_MEMORY:
        raise ValueError(f"is less memory than the {MIN_MEMORY >> 20}M that a container needs")
    return size


def read_cpus(text: str) -> int:
    """In thousandths, which may also be written as Kubernetes does."""
    found = re.fullmatch(r"(\d{0,4}\.?\d{1,3})(m?)", text.strip())
    if not found or (thousandths := round(float(found[1]) * (1 if found[2] else 1000))) < 10:
        raise ValueError("is not a number of CPUs from 0.01 up, such as 0.5 or 2")
    return thousandths


def read_network(text: str) -> str:
    if not _NETWORK.fullmatch(text):
        raise ValueError("is not `none`, `host` or the name of a network")
    return text
