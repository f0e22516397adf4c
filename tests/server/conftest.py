from contextlib import ExitStack, closing

import pytest

from oncue.server.settings import Settings
from oncue.server.store.store import Store


@pytest.fixture
def open_store(tmp_path, database):
    with ExitStack() as stack:

        def open_store(folder="data", **settings):
            return stack.enter_context(closing(Store(Settings(tmp_path / folder, **{"database": database} | settings))))

        yield open_store


@pytest.fixture
def store(open_store):
    store = open_store()
    assert store.lead()
    return store
