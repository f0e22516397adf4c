import json
import os
import shutil
import sys
import threading
import time
import uuid
from types import SimpleNamespace

import asyncssh
import pytest
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.ioloop import IOLoop
from pyftpdlib.servers import FTPServer

from oncue.agent.watching.sources.files import ftp
from tests.support.readings import files, fires, firings, read, reader, value
from tests.support.services.source_servers import PASSWORD, running_vsftpd
from tests.support.services.stand_ins import NOON

REAL = ["vsftpd", "proftpd", "sftp"]  # They run as a user whom permissions bind.


@pytest.fixture
def pyftpdlib(tmp_path):
    """Plain FTP with MLSD, which vsftpd lacks."""
    users = DummyAuthorizer()
    users.add_user("ann", PASSWORD, str(tmp_path))
    server = FTPServer(("127.0.0.1", 0), type("Handler", (FTPHandler,), {"authorizer": users}), IOLoop())
    done = threading.Event()

    def serve():
        while not done.is_set():
            server.ioloop.loop(0.02, blocking=False)
        server.close_all()

    thread = threading.Thread(target=serve)
    thread.start()
    yield SimpleNamespace(
        files=tmp_path, connection={"url": f"ftp://ann@127.0.0.1:{server.address[1]}", "password": PASSWORD}
    )
    done.set()
    thread.join()


@pytest.fixture(params=["vsftpd", "proftpd", "pyftpdlib", "sftp"])
def remote(request):
    server = request.getfixturevalue(request.param)
    folder = server.files / uuid.uuid4().hex
    folder.mkdir()

    def watch(path="", **keys):
        source = {"connection": "c", "path": folder.name + path, "settle": "0s", **keys}
        return reader(server.connection, **{"sftp" if request.param == "sftp" else "ftp": source})

    def names(path="", **keys):
        paths = [json.loads(path) if path[0] == '"' else path for path in files(watch(path, **keys)())]
        assert all(path.startswith("/") for path in paths)
        return sorted(path.partition(f"{folder.name}/")[2] for path in paths)

    return SimpleNamespace(folder=folder, watch=watch, names=names)


def test_a_remote_folder_is_listed_like_a_local_one(remote):
    assert remote.names() == []
    (remote.folder / "sub.csv").mkdir()
    for name in ("a ü.csv", "b.txt", "c.csv.part", "sub.csv/d.csv"):
        (remote.folder / name).write_text("data")
    assert remote.names() == ["a ü.csv", "b.txt"]
    assert remote.names(pattern="*.csv", recursive=True) == ["a ü.csv", "sub.csv/d.csv"]
    assert remote.names("/b.txt") == ["b.txt"]


@pytest.mark.parametrize("remote", REAL, indirect=True)  # pyftpdlib gives no sign of a link.
def test_a_link_that_leads_in_a_circle_is_not_followed(remote):
    (remote.folder / "a").touch()
    (remote.folder / "loop").symlink_to(remote.folder)
    assert remote.names(recursive=True) == ["a"]


@pytest.mark.parametrize("remote", REAL, indirect=True)
def test_a_link_to_a_file_counts_as_that_file_and_a_broken_one_as_none(remote):
    target = remote.folder / ".target"
    target.write_text("one")
    (remote.folder / "a link").symlink_to(target)
    (remote.folder / "broken").symlink_to("nowhere")
    assert remote.names() == remote.names(recursive=True) == ["a link"]
    before = remote.watch()()
    target.write_text("longer")
    assert fires(before, remote.watch()())


@pytest.mark.parametrize("remote", REAL, indirect=True)
@pytest.mark.parametrize("mode", [0o111, 0o444, 0o000], ids=oct)
def test_a_folder_that_cannot_be_listed_is_an_error_and_its_files_do_not_fire_again(remote, mode):
    inner = remote.folder / "inner"
    inner.mkdir()
    (inner / "a").touch()
    os.utime(inner / "a", (0, NOON.timestamp()))
    watches = [remote.watch("/inner"), remote.watch("/inner/a"), remote.watch(recursive=True)]
    before = [next_reading() for next_reading in watches]
    assert [len(files(reading)) for reading in before] == [1, 1, 1]
    inner.chmod(mode)
    try:
        for next_reading in [*watches, remote.watch("/inner")]:  # The last is an agent that has just started.
            assert (reading := next_reading()).error, reading
        assert remote.names() == []  # A folder that it need not enter is no obstacle.
    finally:
        inner.chmod(0o755)
    assert [next_reading() for next_reading in watches] == before


@pytest.mark.parametrize("missing", ["MDTM", "SIZE"])
def test_an_ftp_server_that_refuses_a_files_time_or_size_is_an_error(missing):
    commands = {"AUTH", "PBSZ", "PROT", "PWD", "CWD", "TYPE", "PASV", "NLST", "LIST", "QUIT", "SIZE", "MDTM"}
    with running_vsftpd(f"cmds_allowed={','.join(commands - {missing})}") as server:
        for name in ("plain", "linked"):
            (server.files / name).mkdir()
        (server.files / "plain/a").touch()
        (server.files / "linked/a").symlink_to("../plain/a")
        for path in ("plain", "plain/a", "linked"):
            assert f"refuses {missing}" in read(server.connection, ftp={"connection": "c", "path": path}).error


def test_a_name_that_is_not_utf8_does_not_hide_the_others(remote):
    for name in (os.fsdecode(b"caf\xe9"), "plain"):
        (remote.folder / name).touch()
    assert "plain" in remote.names()


def test_a_remote_file_replaced_by_an_older_one_is_seen(remote):
    path, next_reading = remote.folder / "data", remote.watch("/data")
    assert files(next_reading()) == {}
    path.write_text("new")
    before = next_reading()
    assert remote.watch("/data")() == before
    os.utime(path, (0, NOON.timestamp()))
    after = next_reading()
    assert files(after) != files(before) and value(after) == NOON


def test_an_upload_is_reported_only_once_no_other_can_have_its_time(remote):
    next_reading = remote.watch()
    (remote.folder / "data").write_text("one")
    assert value(next_reading()).timestamp() + 0.99 <= time.time()


def test_comparing_content_shows_a_replacement_with_the_same_size_and_mtime(remote):
    def upload(text):
        (remote.folder / "a ü").write_text(text)
        os.utime(remote.folder / "a ü", (0, NOON.timestamp()))
        return next_reading()

    next_reading = remote.watch(content=True)
    assert firings(upload("one"), upload("one"), upload("two")) == [False, True]


def test_a_missing_remote_folder_is_an_error(remote):
    for path, keys in [("/gone/", {}), ("/gone", {"pattern": "*"}), ("/gone/file", {})]:
        assert "has no folder" in remote.watch(path, **keys)().error
    next_reading = remote.watch()
    assert files(next_reading()) == {}
    shutil.rmtree(remote.folder)
    assert "has no folder" in next_reading().error


def test_ftps_verifies_the_certificate_and_names_a_bad_login(vsftpd):
    source = {"connection": "c", "path": "."}
    assert "CERTIFICATE_VERIFY_FAILED" in read(vsftpd.connection | {"ca_file": ""}, ftp=source).error
    assert "530" in read(vsftpd.connection | {"password": "wrong-password"}, ftp=source).error


def test_ftps_on_its_own_port_speaks_tls_at_once(monkeypatch):
    with running_vsftpd("implicit_ssl=YES") as server:
        monkeypatch.setattr(ftp, "IMPLICIT_TLS_PORT", server.port)
        (server.files / "a").touch()
        assert len(files(read(server.connection, ftp={"connection": "c", "settle": "0s"}))) == 1


def test_sftp_refuses_a_host_that_it_does_not_know(sftp, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    source = {"connection": "c", "path": "absent"}
    other = asyncssh.generate_private_key("ssh-ed25519").export_public_key().decode()
    assert "is not the connection's host_key" in read(sftp.connection | {"host_key": other}, sftp=source).error
    assert "not in known_hosts" in read(sftp.connection | {"host_key": ""}, sftp=source).error
    scanned = f"[127.0.0.1]:{sftp.port} {sftp.connection['host_key']}\n"
    assert files(read(sftp.connection | {"host_key": f"# a comment\n{scanned}"}, sftp=source)) == {}
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh/known_hosts").write_text(scanned)
    assert files(read(sftp.connection | {"host_key": ""}, sftp=source)) == {}


def test_sftp_signs_in_with_a_password_or_says_why_not(sftp):
    source, wrong = {"connection": "c", "path": "absent"}, {"password": "wrong-password"}
    keyless = {name: text for name, text in sftp.connection.items() if name != "key"}
    assert files(read(keyless, sftp=source)) == {}
    assert "Permission denied" in read(keyless | wrong, sftp=source).error
    assert "cannot use the connection's key" in read(sftp.connection | wrong, sftp=source).error


def test_sftp_without_its_library_gives_the_line_that_installs_it(sftp, monkeypatch):
    monkeypatch.setitem(sys.modules, "asyncssh", None)
    monkeypatch.delitem(sys.modules, "oncue.agent.watching.sources.files.sftp", raising=False)
    assert "pip install 'oncue[sftp]'" in read(sftp.connection, sftp={"connection": "c", "path": "."}).error
