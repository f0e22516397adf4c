"""The highest match of an XPath."""

import re

from lxml import etree

from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.http import Reply, fetch
from oncue.agent.watching.sources.poll import Poll
from oncue.agent.watching.sources.values import Item
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import DocumentSource

_STEP = re.compile(r"""/+(?:[^/\['"]|'[^']*'|"[^"]*"|\[(?:[^\[\]]|\[[^\]]*\])*\])+""")
_ROOT_STEP = re.compile(r"/[^/]")


def read(source: DocumentSource, poll: Poll) -> Reading:
    reply = fetch(poll.connection, poll.deadline, source.url, "application/xml, text/xml, */*;q=0.1")
    root = parse(reply)
    prefixes = {prefix: uri for prefix, uri in root.nsmap.items() if prefix} | dict(source.namespaces)
    try:
        found = root.getroottree().xpath(source.path, namespaces=prefixes)
        if found == [] and None in root.nsmap:  # People write /feed/updated whatever the default namespace is.
            for element in root.iter(f"{{{root.nsmap[None]}}}*"):
                element.tag = etree.QName(element).localname
            found = root.getroottree().xpath(source.path, namespaces=prefixes)
    except etree.XPathError as error:
        raise SourceError(f"cannot use the XPath {source.path}: {error}") from error
    if found == [] and not _ends_in_empty_list(source.path, root, prefixes):
        raise SourceError(
            f"{reply.where} gave XML that has no {source.path}, and no empty element on the way to it; "
            "if that is how it says that there is nothing, add a predicate such as [1] to the step that may be missing"
        )
    matches = found if isinstance(found, list) else [found]
    levels = (poll.values.level(m.xpath("string()") if etree.iselement(m) else m) for m in matches)
    return poll.values.newest(map(Item, levels))


def _ends_in_empty_list(path: str, root: etree._Element, prefixes: dict[str, str]) -> bool:
    """Tells a reply with no items from another kind of reply, such as <error>, by where the path gives out."""
    holders, reached = [root], ""
    for step in _STEP.findall(path) if "|" not in path and path.startswith("/") else [path]:
        found = root.getroottree().xpath(reached + step, namespaces=prefixes)
        if not found:
            break
        holders, reached = [node for node in found if etree.iselement(node)], reached + step
    if not reached and _ROOT_STEP.match(path):
        return False
    # A predicate chooses among items, and may well choose none.
    return step.endswith("]") or not any(holder.xpath("normalize-space() or */@*") for holder in holders)


def parse(reply: Reply) -> etree._Element:
    try:
        return etree.fromstring(reply.data(), etree.XMLParser(resolve_entities=False, no_network=True))
    except etree.XMLSyntaxError as error:
        raise SourceError(f"{reply.where} did not give XML: {error.msg}") from error
