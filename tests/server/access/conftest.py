import dataclasses

import pytest
from sqlalchemy import create_engine

from oncue.server.access import Access, open_keyring
from oncue.server.access.crypto.keyring import admin_token_id
from oncue.server.access.crypto.tls import choose_transport
from oncue.server.settings import Settings
from oncue.server.store import tables


class Site:
    """A store and a data folder, for opening the access layer without a server."""

    def __init__(self, folder):
        self.settings = Settings(folder / "data", listen="127.0.0.1:0")
        self.engine = create_engine(f"sqlite:///{folder}/store.db")
        tables.metadata.create_all(self.engine)

    def keyring(self, **changed):
        settings = dataclasses.replace(self.settings, **changed)
        keyring = open_keyring(self.engine, settings, choose_transport(settings))
        keyring.write_admin_token(admin_token_id(self.engine))
        return keyring

    def access(self, **changed):
        keyring = self.keyring(**changed)
        with self.engine.connect() as connection:
            return Access.load(connection, keyring)

    @property
    def admin_token(self):
        return (self.settings.data_dir / "admin.token").read_text().strip()


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.engine.dispose()
