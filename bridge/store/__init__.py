"""All SQL. Each query is written once, for SQLite and PostgreSQL alike."""

from pathlib import Path

from bridge.store.base import Clock, Database, NewerDatabase, StoreUnavailable, Tx

__all__ = ["Database", "NewerDatabase", "StoreUnavailable", "Tx", "is_postgres", "open_database"]


def is_postgres(location: str) -> bool:
    return location.startswith(("postgres://", "postgresql://"))


def open_database(location: str, *, connections: int = 3, clock: Clock | None = None) -> Database:
    """Connects on first use. `clock` replaces the database's own, for simulations."""
    # Imported here so that each deployment pays memory for one driver only.
    if is_postgres(location):
        from bridge.store.postgres import Postgres

        return Postgres(location, connections, clock)
    from bridge.store.sqlite import Sqlite

    return Sqlite(Path(location), clock)
