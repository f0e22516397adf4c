import pytest

from oncue.server.errors import StartError
from oncue.server.settings import Settings
from oncue.server.store import backup
from oncue.server.store.store import Store
from tests.support.stores import on_postgres


@on_postgres
def test_a_server_that_is_not_told_of_the_move_does_not_start_empty(tmp_path, database):
    Store(Settings(tmp_path)).close()
    backup.move(Settings(tmp_path, database=database))
    with pytest.raises(StartError, match=r"was moved.*--database"):
        Store(Settings(tmp_path))
    assert not (tmp_path / "oncue.db").exists()
