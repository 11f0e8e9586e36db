"""Ways for a database to fail under a running server. Each is a context manager that repairs it."""

import os
import resource
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

from bridge.store.copying import TABLES

_WRITE_VERSION = 18  # This byte of a SQLite file makes it read-only when over 2.


def children(pid):
    table = subprocess.check_output(["ps", "-A", "-o", "pid=", "-o", "ppid="], text=True).splitlines()
    return [int(child) for child, parent in map(str.split, table) if int(parent) == pid]


@contextmanager
def sqlite_gone(server):
    folder = Path(server.database).parent
    away = folder.rename(folder.with_name("unmounted"))
    try:
        yield
    finally:
        away.rename(folder)


@contextmanager
def sqlite_read_only(server):
    """Through the file's header, as permissions bind neither root nor a file that is open."""
    with Path(server.database).open("r+b") as file, closing(sqlite3.connect(server.database, 30)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with db:  # The commit makes other connections read the header again.
            db.execute("INSERT INTO flags VALUES ('test', '1')")
            os.pwrite(file.fileno(), b"\3", _WRITE_VERSION)
        try:
            yield
        finally:
            os.pwrite(file.fileno(), b"\2", _WRITE_VERSION)


@contextmanager
def sqlite_full(server):
    """No file of the server's can be written to, its log included."""
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux, to limit another process's file size")
    workers, (usual, hard) = children(server.process.pid), resource.getrlimit(resource.RLIMIT_FSIZE)
    for pid in workers:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, hard))
    try:
        yield
    finally:
        for pid in workers:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (usual, hard))


@contextmanager
def sqlite_locked(server):
    with closing(sqlite3.connect(server.database, 30)) as db:
        db.execute("BEGIN EXCLUSIVE")
        yield


@contextmanager
def postgres_down(cluster):
    cluster.stop()
    yield
    cluster.start()


@contextmanager
def postgres_read_only(cluster):
    """As after a failover: the old connections end, and new ones cannot write."""
    with psycopg.connect(cluster.url(), autocommit=True) as admin:
        admin.execute("ALTER DATABASE postgres SET default_transaction_read_only = on")
        admin.execute(
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
            " WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"
        )
        yield
        admin.execute("ALTER DATABASE postgres RESET default_transaction_read_only")


@contextmanager
def postgres_full(cluster):
    """Triggers raise the error of a full disk."""
    cluster.sql(
        "CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS"
        " $$ BEGIN RAISE 'No space left on device' USING ERRCODE = 'disk_full'; END $$"
    )
    for table in TABLES:
        cluster.sql(f"CREATE TRIGGER no_space BEFORE INSERT OR UPDATE ON {table} EXECUTE FUNCTION no_space()")
    yield
    for table in TABLES:
        cluster.sql(f"DROP TRIGGER no_space ON {table}")


@contextmanager
def postgres_locked(cluster):
    """Against readers too, as in VACUUM FULL."""
    with psycopg.connect(cluster.url()) as admin:
        admin.execute("SET deadlock_timeout = '1min'")  # In a deadlock, the bridge is the one to give way.
        admin.execute(f"LOCK TABLE {', '.join(TABLES)}")
        yield


@contextmanager
def postgres_frozen(cluster):
    """Its sockets stay open and say nothing, as in a network partition."""
    postmaster = int((cluster.folder / "data/postmaster.pid").read_text().split()[0])
    os.kill(postmaster, signal.SIGSTOP)
    backends = children(postmaster)
    try:
        _signal(backends, signal.SIGSTOP)
        yield
    finally:
        _signal([*backends, postmaster], signal.SIGCONT)


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
