"""A trigger keeps its state for as long as its identity stays the same."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace

from oncue.server.definitions.model import TriggerDef


def digest(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def of_all(members: Iterable[str]) -> str:
    return "all:" + digest("\n".join(sorted(members)).encode())


def after_renames(trigger: TriggerDef, new_names: Mapping[str, str]) -> TriggerDef:
    """The same trigger, with the identity that it will have once the tasks that it follows are renamed."""
    if trigger.upstream in new_names:
        return replace(trigger, identity=f"{trigger.kind}:{new_names[trigger.upstream]}")
    if any(member.upstream in new_names for member in trigger.members):
        members = tuple(after_renames(member, new_names) for member in trigger.members)
        return replace(trigger, members=members, identity=of_all({member.identity for member in members}))
    return trigger
