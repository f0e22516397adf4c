"""Follows the server to a new certificate authority, so that the old one can no longer pass for it."""

import logging
import re

from oncue.agent.state_dir import StateDir
from oncue.client.settings import Settings

log = logging.getLogger(__name__)


class PinnedAuthority:
    """A token ends with the fingerprint of the authority that it was made under. This replaces it with the newest."""

    def __init__(self, state: StateDir) -> None:
        self._state = state
        self._given = ""
        self._replaced, _, self._newest = state.read_note("authority").partition(" ")

    def apply(self, servers: Settings) -> Settings:
        self._given = servers.fingerprint
        if not self._given or self._given != self._replaced:
            return servers
        return servers._replace(token=servers.token.removesuffix(self._given) + self._newest)

    def follow(self, fingerprint: str) -> None:
        """Takes what the server says over a connection that the present authority has vouched for."""
        present = self._newest if self._given == self._replaced else self._given
        if not self._given or fingerprint == present or not re.fullmatch("[0-9a-f]{64}", fingerprint):
            return
        self._replaced, self._newest = self._given, fingerprint
        log.info("The server has a new certificate authority, which alone is trusted from now on")
        try:
            self._state.write_note("authority", f"{self._replaced} {fingerprint}")
        except OSError as error:
            log.warning("The new authority cannot be saved, so a restart will trust the old one again: %s", error)
