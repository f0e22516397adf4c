import asyncio
import shutil
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.exceptions import InvalidTag
from sqlalchemy import delete

from oncue.server.access import throttling
from oncue.server.engine.changes import Changes
from oncue.server.errors import StartError, Unauthenticated
from oncue.server.store import tables


def test_first_start_writes_the_key_and_the_admin_token_for_their_owner_only(site):
    access = site.access()
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in site.settings.data_dir.iterdir()}
    assert modes == {"oncue.key": 0o600, "admin.token": 0o600}
    assert access.authenticate(site.admin_token).is_admin


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"ab" * 32, "is not the one that this store was made with"),
        (b"", "not a key file"),
        (b"\xff", "not a key file"),
    ],
)
def test_a_wrong_key_refuses_to_start_and_harms_nothing(site, content, message):
    site.keyring()
    token, key = site.admin_token, site.settings.key_path.read_bytes()
    site.settings.key_path.write_bytes(content)
    with pytest.raises(StartError, match=message):
        site.keyring()
    assert site.admin_token == token
    site.settings.key_path.write_bytes(key)
    assert site.access().authenticate(token).is_admin


def test_a_missing_key_is_not_made_anew_for_an_existing_store(site):
    site.keyring()
    site.settings.key_path.unlink()
    with pytest.raises(StartError, match="is missing"):
        site.keyring()
    assert not site.settings.key_path.exists()


def test_a_key_file_that_everybody_can_read_is_refused(site):
    site.keyring()
    site.settings.key_path.chmod(0o644)
    with pytest.raises(StartError, match="chmod 600"):
        site.keyring()


def test_a_lost_admin_token_is_written_again_at_the_next_start(site):
    site.keyring()
    token = site.admin_token
    (site.settings.data_dir / "admin.token").unlink()
    site.keyring()
    assert site.admin_token == token


@pytest.mark.parametrize("unwritten", [["admin_token_id"], ["admin_token_id", "authority", "key_check"]])
def test_a_start_that_stopped_between_the_files_and_the_store_is_finished_by_the_next(site, unwritten):
    site.keyring()
    with site.engine.begin() as connection:
        connection.execute(delete(tables.settings).where(tables.settings.c.name.in_(unwritten)))
    assert site.access().authenticate(site.admin_token).is_admin


def test_servers_that_start_together_agree_on_key_authority_and_admin_token(site, tmp_path):
    folders = [tmp_path / name for name in "abcd"]
    with ThreadPoolExecutor(len(folders)) as pool:
        keyrings = list(pool.map(lambda folder: site.keyring(data_dir=folder, key_file=tmp_path / "key"), folders))
    assert len({keyring.authority.fingerprint for keyring in keyrings}) == 1
    assert len({(folder / "admin.token").read_text() for folder in folders}) == 1


def test_the_admin_token_of_one_store_is_useless_on_another_with_the_same_key(site, tmp_path):
    site.keyring()
    (tmp_path / "other").mkdir()
    other = type(site)(tmp_path / "other")
    shutil.copytree(site.settings.data_dir, other.settings.data_dir)
    with pytest.raises(Unauthenticated):
        other.access().authenticate(site.admin_token)
    other.engine.dispose()


def test_only_the_exact_token_is_accepted(site):
    access = site.access()
    token = site.admin_token
    for text in ["", "oncue", "oncue__", token[:-1], token + "0", token.upper(), token[:19], token[:19] + "\udcff"]:
        with pytest.raises(Unauthenticated):
            access.authenticate(text)


@pytest.mark.parametrize("place", [("sales", "other"), ("hr", "db"), ("sal", "esdb")])
def test_a_sealed_secret_does_not_open_under_another_project_or_name(site, place):
    changes = Changes()
    site.access().put_secret(changes, "sales", "db", "correct horse", 1)
    sealed = changes.rows["secrets"]["sales", "db"][-1]
    with site.engine.begin() as connection:
        connection.execute(tables.secrets.insert().values([("sales", "db", 1, sealed), (*place, 1, sealed)]))
    access = site.access()
    assert access.secret("sales", "db") == "correct horse"
    with pytest.raises(InvalidTag):
        access.secret(*place)


def test_an_empty_or_missing_secret_never_matches_as_a_password(site):
    access = site.access()
    access.put_secret(Changes(), "p", "empty", "", 1)
    access.put_secret(Changes(), "p", "set", "pässword", 1)
    assert not access.password_matches("p", "empty", "")
    assert not access.password_matches("p", "missing", "")
    assert not access.password_matches("p", "set", "password")
    assert not access.password_matches("q", "set", "pässword")
    assert access.password_matches("p", "set", "pässword")


async def test_guesses_sent_at_once_are_paced_and_other_callers_get_past_them():
    guesses, checked = throttling.Guesses(), []

    async def call(address, port, right=False):
        await guesses.take_turn(address, port)
        checked.append((address, port))
        if not right:
            await guesses.slow("hook")

    began = time.monotonic()
    flood = [asyncio.create_task(call("guesser", 1)) for _ in range(10_000)]
    await asyncio.sleep(0)
    await asyncio.create_task(call("elsewhere", 1, right=True))
    await asyncio.create_task(call("guesser", 2, right=True))
    assert checked.count(("guesser", 1)) <= throttling.FREE_GUESSES + 2 + (time.monotonic() - began) / throttling.PACE
    assert checked[checked.index(("elsewhere", 1)) :].index(("guesser", 2)) <= 4
    for task in flood:
        task.cancel()
    await asyncio.wait(flood)


def test_wrong_guesses_wait_longer_each_time_up_to_a_limit_and_are_forgotten():
    guesses = throttling.Guesses()
    assert [guesses.next_delay("hook", 10.0) for _ in range(8)] == [0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.0, 3.0]
    assert guesses.next_delay("hook", 10.0 + throttling.FORGOTTEN_AFTER) == 0.05
