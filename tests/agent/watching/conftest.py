import pytest

from tests.support.services import source_servers
from tests.support.services.mariadb import mariadb  # noqa: F401
from tests.support.services.stand_ins import Entra
from tests.support.services.web import Web


def _shared(running):
    @pytest.fixture(scope="session")
    def server():
        with running() as started:
            yield started

    return server


nginx = _shared(source_servers.running_nginx)
vsftpd = _shared(source_servers.running_vsftpd)
proftpd = _shared(source_servers.running_proftpd)
sftp = _shared(source_servers.running_sftp)
dovecot = _shared(source_servers.running_dovecot)


@pytest.fixture
def web():
    with Web() as server:
        yield server


@pytest.fixture
def secure_web(tmp_path):
    with Web(tmp_path) as server:
        yield server


@pytest.fixture
def entra(web):
    return Entra(web)


@pytest.fixture
def windows_account(tmp_path, monkeypatch):
    """The keys of a connection for the one account that the NTLM stand-in knows."""
    (tmp_path / "accounts").write_text(f"CONTOSO:ann:{source_servers.PASSWORD}\n")
    monkeypatch.setenv("NTLM_USER_FILE", str(tmp_path / "accounts"))
    return {"user": "CONTOSO\\ann", "password": source_servers.PASSWORD, "ntlm": True}
