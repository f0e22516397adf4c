"""Refuses a reading that no sound agent would send, before it can reach the engine's state or the store."""

from collections.abc import Collection

from oncue.server.definitions.model import WatchDef
from oncue.server.engine.state import MAX_REASON, State
from oncue.server.engine.watches import watermarks
from oncue.v1 import reading_pb2

MAX_PATH = 1 << 15
MAX_VERSION = 256
MAX_FINGERPRINT = 1 << 13


def problem(state: State, watch: WatchDef, reading: reading_pb2.Reading) -> str:
    """Why a reading cannot be used, if it cannot."""
    if reading.error:
        return reading.error[:MAX_REASON]
    if fault := _listing_fault(reading) if watch.lists_files else _value_fault(reading):
        return f"the agent sent a malformed reading: {fault}"
    return watermarks.implausible(state, watermarks.of(reading.value))


def _listing_fault(reading: reading_pb2.Reading) -> str:
    listing = reading.listing
    if not reading.HasField("listing"):
        return "it has no list of files"
    if not _are_lines(listing.files, MAX_PATH):
        return "a path is empty, too long or not on one line"
    if not _are_lines(list(listing.files.values()), MAX_VERSION):
        return "a file's signature is empty, too long or not on one line"
    if len(listing.changed_micros) not in (0, len(listing.files)):
        return "it has times for only some of its files"
    if not _are_lines([text for text in (listing.root, listing.place, listing.anchor) if text], MAX_PATH):
        return "the name of its folder is too long or not on one line"
    return ""


def _value_fault(reading: reading_pb2.Reading) -> str:
    if reading.HasField("listing"):
        return "it lists files, but the source has none"
    if len(reading.fingerprint) > MAX_FINGERPRINT:
        return "its fingerprint is too long"
    if not _are_lines(reading.recent.items, MAX_VERSION):
        return "the name of an item is empty, too long or not on one line"
    return "its count of items is negative" if reading.recent.total < 0 else ""


def _are_lines(texts: Collection[str], limit: int) -> bool:
    texts = list(texts)
    joined = "".join(texts)
    has_break = "\n" in joined or "\r" in joined or "\0" in joined
    return not has_break and all(map(str.strip, texts)) and max(map(len, texts), default=0) <= limit
