import pytest

from tests.agent.datasets.helpers import KINDS, Db
from tests.support.services.mariadb import mariadb  # noqa: F401


@pytest.fixture(scope="session")
def open_db(request, tmp_path_factory):
    """Gives the database of a kind, which tests share: making one is slower than emptying it."""
    made = {}

    def empty(kind):
        if kind not in made:
            url = f"sqlite:///{tmp_path_factory.mktemp('data')}/user data.db"
            if kind == "postgresql":
                url = request.getfixturevalue("postgres").create_database()
            elif kind == "mariadb":
                # The session's zone must have no effect.
                url = request.getfixturevalue("mariadb").new_database() + "?init_command=SET time_zone = '-07:00'"
            made[kind] = Db(kind, url.replace("time_zone = ", "time_zone%3D").replace("SET ", "SET%20"))
        db = made[kind]
        if kind == "postgresql":
            db.run("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
        else:
            tables = db.run("SHOW TABLES" if kind == "mariadb" else "SELECT name FROM sqlite_master WHERE type='table'")
            for (name,) in tables:
                db.run('DROP TABLE "{}"'.format(name.replace('"', '""')))
        return db

    yield empty
    for db in made.values():
        db.engine.dispose()


@pytest.fixture(params=KINDS)
def db(request, open_db):
    return open_db(request.param)


@pytest.fixture
def sqlite(open_db):
    return open_db("sqlite")
