"""PostgreSQL: shared by a leader and its standbys."""

import logging
import re
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

import psycopg
from psycopg import pq
from sqlalchemy import URL, Connection, create_engine, event

from oncue.server.errors import StartError
from oncue.server.store.databases import urls
from oncue.server.store.databases.database import FENCE, Database, Statement, Writes
from oncue.server.store.writes import Shape, columns_of

# It logs a traceback when it cannot tidy a connection that has broken, which the store reports in a line of its own.
logging.getLogger("sqlalchemy.pool").setLevel(logging.CRITICAL)

CONNECTION_DEFAULTS = {
    "application_name": "oncue",
    "connect_timeout": "3",
    "keepalives_idle": "30",
    "target_session_attrs": "read-write",  # of several hosts, the primary
}
READ_TIMEOUT_SECONDS = 120.0
WRITE_TIMEOUT_SECONDS = 10.0  # and a second more for each megabyte
MAX_ROWS = 10_000
MAX_BYTES = 4 << 20  # a longer transaction goes out in several messages
SCHEMA_LOCK = int.from_bytes(b"oncue")
# SQLSTATE classes that blame the statement: cardinality, data, constraint, syntax, limit.
PERMANENT_ERRORS = ("21", "22", "23", "42", "54")
NO_PRIVILEGE = "42501"
# A failure to connect has no SQLSTATE, only words. Those of a server in another language count as an outage.
WRONG_SETTING = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba\.conf|permission denied|not permitted to log in"
    r"|certificate|does not support SSL|invalid .*(value|number)|no such (database|user)"
)
EACH_HOST = re.compile(r"^- host: '(.*?)', port: .*?, hostaddr: .*?: (.*)", re.MULTILINE)

WRITER_SETUP = f"""
SET idle_in_transaction_session_timeout = '5s';
SET lock_timeout = '3s';
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
-- Plans are kept, and one that suits a table while it is nearly empty would scan it for ever after.
SET plan_cache_mode = force_generic_plan;
SET enable_seqscan = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
SET jit = off;
PREPARE fence(bigint, bigint, bigint) AS {FENCE.format("$1", "$2", "$3")}
"""
# The planner takes each `+ 0` in a query for a rare match, and would read all runs rather than follow an index.
IN_INDEX_ORDER = (
    "SET LOCAL enable_sort = off; SET LOCAL enable_material = off; SET LOCAL jit = off;"
    "SET LOCAL max_parallel_workers_per_gather = 0"
)


class TimedConnection(psycopg.Connection[Any]):
    """A connection that gives up on a silent server. TCP's timeouts cannot see a frozen one, or past a proxy."""

    timeout_seconds = WRITE_TIMEOUT_SECONDS
    database: "Postgres | None" = None

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        return super().wait(self._limited(gen), *args, **kwargs)

    def _limited(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        began = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted  # at least ten times a second
                interrupted = self.database is not None and self.database.interrupted_at > began
                if not ready and (interrupted or time.monotonic() - began > self.timeout_seconds):
                    self.pgconn.finish()
                    raise psycopg.OperationalError("the database does not answer")
                wanted = steps.send(ready)
        except StopIteration as end:
            return end.value


def driver_connection(connection: Connection) -> TimedConnection:
    link = connection.connection.driver_connection
    assert isinstance(link, TimedConnection)
    return link


def _guide_planner(connection: Connection, _query: Any, _many: Any, _one: Any, options: Mapping[str, Any]) -> None:
    if options.get("in_index_order"):
        connection.exec_driver_sql(IN_INDEX_ORDER)


class Postgres(Database):
    def __init__(self, url: URL) -> None:
        self.label = urls.label(url)
        self.interrupted_at = 0.0
        engine = create_engine(url.set(drivername="postgresql+psycopg"), max_overflow=-1, hide_parameters=True)
        event.listen(engine, "do_connect", self._connect)
        event.listen(engine, "checkout", lambda link, *_: setattr(link, "timeout_seconds", READ_TIMEOUT_SECONDS))
        event.listen(engine, "before_execute", _guide_planner)
        super().__init__(engine)
        self.snapshots = engine.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)

    def _connect(self, _dialect: Any, _record: Any, arguments: list[Any], options: dict[str, Any]) -> TimedConnection:
        options = {**CONNECTION_DEFAULTS, **options, "client_encoding": "utf8"}
        link = TimedConnection.connect(*arguments, **options)
        link.prepare_threshold = None  # a history query needs a plan for its own values
        link.database = self
        return link

    def is_transient(self, error: BaseException) -> bool:
        if not isinstance(error, psycopg.Error):
            return False
        if error.sqlstate is None:
            return isinstance(error, psycopg.OperationalError | psycopg.InterfaceError)
        return error.sqlstate == NO_PRIVILEGE or not error.sqlstate.startswith(PERMANENT_ERRORS)

    def is_outage(self, error: BaseException) -> bool:
        return getattr(error, "sqlstate", None) != NO_PRIVILEGE and not WRONG_SETTING.search(self._describe(error))

    def _describe(self, error: BaseException) -> str:
        """With several hosts, the first line tells only of the last."""
        each = [f"{host}: {' '.join(why.split())}" for host, why in EACH_HOST.findall(str(error))]
        return "; ".join(each) or super()._describe(error)

    def lock_schema(self, connection: Connection) -> None:
        encoding = driver_connection(connection).info.parameter_status("server_encoding")
        if encoding != "UTF8":
            raise StartError(f"the database {self.label} has the encoding {encoding}; create it with UTF8")
        driver_connection(connection).timeout_seconds = float("inf")  # a migration takes as long as it takes
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '30s'")  # in case this one freezes
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({SCHEMA_LOCK})")

    def start(self) -> None:
        """There is nothing to set up."""

    def interrupt(self) -> None:
        self.interrupted_at = time.monotonic()
        self.engine.dispose()

    def connect_with_timeout(self, seconds: float) -> Connection:
        """A connection outside any transaction, which waits just that long for each answer."""
        connection = self.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        driver_connection(connection).timeout_seconds = seconds
        connection.exec_driver_sql(f"SET statement_timeout = '{seconds}s'")  # or abandoned queries would pile up
        return connection

    def _prepare_writer(self, connection: Connection) -> None:
        self._link = driver_connection(connection)
        self._link.timeout_seconds = WRITE_TIMEOUT_SECONDS
        self._cursor = self._link.cursor()
        self._cursor.execute(WRITER_SETUP)
        self._quote = pq.Escaping(self._link.pgconn).escape_literal
        self._prepared: dict[Shape, bytes] = {}

    def _transact(
        self, connection: Connection, fence: tuple[int, int, int], writes: Writes, statements: Sequence[Statement]
    ) -> None:
        """The whole transaction is one message, and so one round trip, unless it has statements."""
        script = [b"BEGIN", b"EXECUTE fence(%d,%d,%d)" % fence]
        size = 0
        for shape, rows in writes:
            if shape not in self._prepared:
                self._prepared[shape] = b"write_%d" % len(self._prepared)
                script.append(b"PREPARE %b%b" % (self._prepared[shape], _sql(shape).encode()))
            step = MAX_ROWS if bytes not in shape.kinds else MAX_ROWS // 50
            for start in range(0, len(rows), step):
                if size > MAX_BYTES:
                    self._send(script)
                    script, size = [], 0
                columns = zip(shape.kinds, columns_of(shape, rows[start : start + step]), strict=True)
                arrays = b",".join([ARRAYS[kind](column, self._quote) for kind, column in columns])
                script.append(b"EXECUTE %b(%b)" % (self._prepared[shape], arrays))
                size += len(arrays)
        if statements:
            self._send(script)
            for statement in statements:
                statement(connection)
            script = []
        self._send([*script, b"COMMIT"])

    def _send(self, script: list[bytes]) -> None:
        text = b";".join(script)
        self._link.timeout_seconds = WRITE_TIMEOUT_SECONDS + len(text) / 1e6
        self._cursor.execute(text)


Quote = Callable[[bytes], bytes]


def _integers(column: Sequence[int], _quote: Quote) -> bytes:
    return b"'{%b}'" % (b"%d," * len(column) % tuple(column))[:-1]


def _texts(column: Sequence[str], quote: Quote) -> bytes:
    # Storable text holds no NUL, which therefore can mark the borders.
    items = "\0".join(column).replace("\\", "\\\\").replace('"', '\\"').replace("\0", '","')
    return quote(f'{{"{items}"}}'.encode())


def _blobs(column: Sequence[bytes], quote: Quote) -> bytes:
    return _texts([f"\\x{item.hex()}" for item in column], quote)


ARRAYS: dict[type, Callable[[Sequence[Any], Quote], bytes]] = {int: _integers, str: _texts, bytes: _blobs}
TYPES = {int: "bigint[]", str: "text[]", bytes: "bytea[]"}


def _sql(shape: Shape) -> str:
    """Takes an array for each column. `unnest` pads one with a single value, which then stands for every row."""
    places = range(1, len(shape.names) + 1)
    source = f"unnest({', '.join(f'${n}' for n in places)}) AS v({', '.join(f'c{n}' for n in places)})"
    sql = shape.sql([f"coalesce(v.c{n}, ${n}[1])" for n in places], source)
    return f"({', '.join(TYPES[kind] for kind in shape.kinds)}) AS {sql}"
