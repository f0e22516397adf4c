"""Addresses of pages, and the links and buttons that the console puts into the sentences of `why`."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from markupsafe import Markup

from oncue.server.names import absolute_name

NAME = r"[\w/-]+(?:\.[\w/-]+)*"
# A task may be named like an ordinary word, so a name counts only where the sentences put one.
MENTIONS = re.compile(
    r"`(?P<code>[^`]+)`"
    r"|\b(?<!\bno )(?:[Rr]un,? (?P<run>\d+)|[Cc]hain,? (?P<chain>\d+))\b"
    rf"|(?:(?<=\bqueue )|(?<=\bqueue, ))(?P<queue>{NAME})"
    rf"|(?:(?<=\bof )|(?<=\bneeds )|(?<=\bafter )|(?<=\bwith ))(?!queue |run \d|chain \d)(?P<task>{NAME})"
    rf"|(?<![\w./-])(?<!\d )(?P<subject>{NAME})(?= (?:completes|fails|has|is late|to finish|failed|did not)\b)"
)


@dataclass(slots=True)
class Remedy:
    label: str
    path: str
    fields: dict[str, str]


@dataclass(slots=True)
class Sentence:
    depth: int
    text: str
    is_output: bool = False
    remedy: Remedy | None = None


def link(*steps: object, **query: object) -> str:
    # A task's full name is one step of the path, and proxies decode an escaped slash. `Visit.name` undoes this.
    path = "/" + "/".join(quote(str(step).replace("/", ":"), safe=":") for step in steps)
    given = {name: value for name, value in query.items() if value not in ("", None)}
    return f"{path}?{urlencode(given)}" if given else path


def _remedy(text: str) -> Remedy | None:
    if found := re.match(r"`oncue retry (\d+)`", text):
        return Remedy(f"Retry run {found[1]}", "/steer", {"step": f"retry {found[1]}"})
    if found := re.search(r"`oncue retry --chain (\d+)` (?:runs again only what did not complete|mends it)\.$", text):
        return Remedy(f"Retry chain {found[1]}", link("chains", found[1], "retry"), {})
    if found := re.match(r"Run (\d+)(?: of \S+)? is held until it is released", text):
        return Remedy(f"Release run {found[1]}", "/steer", {"step": f"release {found[1]}"})
    if found := re.fullmatch(rf"Since .* ({NAME}) has been disabled, so no trigger fires\.", text):
        return Remedy(f"Enable {found[1]}", link("tasks", found[1], "switch"), {"enabled": "1"})
    if found := re.match(
        rf"Its queue, ({NAME}), is |Run \d+(?: of \S+)? is waiting for queue ({NAME}) to be opened", text
    ):
        queue = found[1] or found[2]
        return Remedy(f"Open queue {queue}", link("queues", queue, "state"), {"state": "open"})
    if found := re.search(rf"run `oncue trigger reset ({NAME}) ({NAME})`\.$", text):
        return Remedy(f"Reset trigger {found[2]}", link("tasks", found[1], "reset"), {"trigger": found[2]})
    return None


def linked(lines: Sequence[str], project: str, exists: Callable[[str, str], bool]) -> Iterator[Sentence]:
    """`exists` says whether the reader may see a task or queue. A job's output is quoted, and stays plain text."""
    output_below = None
    for line in lines:
        text = line.strip()
        depth = (len(line) - len(line.lstrip(" "))) // 2
        if output_below is not None and depth > output_below:
            yield Sentence(output_below + 1, line[2 * (output_below + 1) :], is_output=True)
        else:
            output_below = depth if text == "Its output ended:" else None
            yield Sentence(depth, Markup().join(_pieces(text, project, exists)), remedy=_remedy(text))


def _pieces(text: str, project: str, exists: Callable[[str, str], bool]) -> Iterator[str]:
    done = 0
    for found in MENTIONS.finditer(text):
        kind = "task" if found.lastgroup == "subject" else found.lastgroup or ""
        name = found[found.lastgroup or 0]
        if kind == "task" and exists(kind, own := absolute_name(project, name)):
            name = own
        if kind in ("task", "queue") and not exists(kind, name):
            continue
        yield text[done : found.start()]
        if kind == "code":
            yield Markup("<code>{}</code>").format(name)
        else:
            yield Markup('<a href="{}">{}</a>').format(link(f"{kind}s", name), found[0])
        done = found.end()
    yield text[done:]
