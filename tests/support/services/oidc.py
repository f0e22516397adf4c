"""A real OpenID Connect provider, with the accounts that a test gives it. `.ci/run` installs it."""

import json
from contextlib import contextmanager
from pathlib import Path

from tests.support.manual import ROOT
from tests.support.services.daemons import daemon
from tests.support.waiting import free_port, program

PACKAGES = ROOT / ".tools" / "oidc"


class Provider:
    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self.issuer = f"http://127.0.0.1:{self._port}"
        self._accounts = {}
        self.set("nobody", None)

    def set(self, subject, claims):
        """With None the account is gone."""
        self._accounts[subject] = claims
        (self._folder / "accounts.new").write_text(json.dumps(self._accounts))
        (self._folder / "accounts.new").replace(self._folder / "accounts.json")

    @contextmanager
    def serving(self, callback):
        node = program("node", ROOT / ".tools/node/bin")
        if not (PACKAGES / "node_modules/oidc-provider").is_dir():
            program("the npm package oidc-provider")
        script = Path(__file__).with_name("oidc_provider.mjs")
        command = [node, script, PACKAGES, self._port, self._folder / "accounts.json", callback]
        with daemon(command, self._port, self._folder / "provider.log"):
            yield self
