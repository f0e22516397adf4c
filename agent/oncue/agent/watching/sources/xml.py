"""The highest match of an XPath."""

from lxml import etree

from oncue.agent.connections.errors import SourceError
from oncue.agent.connections.http import Reply, fetch
from oncue.agent.watching.sources.look import Look
from oncue.agent.watching.sources.values import Item
from oncue.v1.reading_pb2 import Reading
from oncue.v1.source_pb2 import DocumentSource


def read(source: DocumentSource, look: Look) -> Reading:
    root = parse(fetch(look.connection, look.deadline, source.url, "application/xml, text/xml, */*;q=0.1"))
    prefixes = {prefix: uri for prefix, uri in root.nsmap.items() if prefix} | dict(source.namespaces)
    try:
        found = root.getroottree().xpath(source.path, namespaces=prefixes)
        if found == [] and None in root.nsmap:  # People write /feed/updated whatever the default namespace is.
            for element in root.iter(f"{{{root.nsmap[None]}}}*"):
                element.tag = etree.QName(element).localname
            found = root.getroottree().xpath(source.path, namespaces=prefixes)
    except etree.XPathError as error:
        raise SourceError(f"cannot use the XPath {source.path}: {error}") from error
    matches = found if isinstance(found, list) else [found]
    levels = (look.values.level(m.xpath("string()") if etree.iselement(m) else m) for m in matches)
    return look.values.newest(map(Item, levels))


def parse(reply: Reply) -> etree._Element:
    try:
        return etree.fromstring(reply.data(), etree.XMLParser(resolve_entities=False, no_network=True))
    except etree.XMLSyntaxError as error:
        raise SourceError(f"{reply.where} did not give XML: {error.msg}") from error
