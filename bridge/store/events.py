"""The inbound record, payloads, and the index of what each event mentions."""

import json
from collections.abc import Collection
from typing import Any

from bridge.store.base import Tx, placeholders
from bridge.store.records import StoredEvent

_SELECT = "SELECT id, key, source, type, created, received, object_id, replays FROM events"
_NO_LIMIT = 2**62

# A mention's role: the event is about this value, or its mail for one route can be cancelled by it.
ABOUT = ""


def awaits(route: str) -> str:
    return f"awaits {route}"


def insert(
    tx: Tx, key: str, source: str, kind: str, created: float, object_id: str | None, *, kept: bool
) -> int | None:
    """The first duplicate guard. None: this event has been here before."""
    event_id: int | None = tx.value(
        "INSERT INTO events (key, source, type, created, received, object_id, replays, kept)"
        " VALUES (?, ?, ?, ?, ?, ?, 0, ?) ON CONFLICT (key) DO NOTHING RETURNING id",
        [key, source, kind, created, tx.now, object_id, int(kept)],
    )
    return event_id


def count_replay(tx: Tx, key: str) -> int:
    return int(tx.value("UPDATE events SET replays = replays + 1 WHERE key = ? RETURNING id", [key]))


def get(tx: Tx, event_id: int) -> StoredEvent:
    return StoredEvent(*tx.rows(f"{_SELECT} WHERE id = ?", [event_id])[0])


def with_ids(tx: Tx, ids: Collection[int]) -> list[StoredEvent]:
    return _matching(tx, "id", ids)


def with_keys(tx: Tx, keys: Collection[str]) -> list[StoredEvent]:
    return _matching(tx, "key", keys)


def _matching(tx: Tx, column: str, values: Collection[object]) -> list[StoredEvent]:
    sql = f"{_SELECT} WHERE {column} IN ({placeholders(len(values))}) ORDER BY id DESC"
    return [StoredEvent(*row) for row in tx.rows(sql, list(values))] if values else []


def newest(tx: Tx, limit: int, before: int | None = None) -> list[StoredEvent]:
    sql = f"{_SELECT} WHERE id < ? ORDER BY id DESC LIMIT ?"
    return [StoredEvent(*row) for row in tx.rows(sql, [before or _NO_LIMIT, limit])]


def put_payload(tx: Tx, event_id: int, text: str) -> None:
    tx.run("INSERT INTO payloads VALUES (?, ?)", [event_id, text])


def payload(tx: Tx, event_id: int) -> dict[str, Any] | None:
    text = tx.value("SELECT payload FROM payloads WHERE event_id = ?", [event_id])
    found: dict[str, Any] | None = text and json.loads(text)
    return found


def has_payload(tx: Tx, event_id: int) -> bool:
    return bool(tx.rows("SELECT 1 FROM payloads WHERE event_id = ?", [event_id]))


def payloads_after(tx: Tx, event_id: int, limit: int) -> list[tuple[int, str]]:
    sql = "SELECT event_id, payload FROM payloads WHERE event_id > ? ORDER BY event_id LIMIT ?"
    return tx.rows(sql, [event_id, limit])


def erase_payload(tx: Tx, event_id: int) -> None:
    tx.erased_content |= bool(tx.run("DELETE FROM payloads WHERE event_id = ?", [event_id]))


def mention(tx: Tx, event_id: int, mentions: Collection[tuple[str, str]]) -> None:
    """Each is a value's digest and a role."""
    if mentions:
        sql = f"INSERT INTO mentions VALUES {', '.join(['(?, ?, ?)'] * len(mentions))} ON CONFLICT DO NOTHING"
        tx.run(sql, [value for pair in mentions for value in (*pair, event_id)])


def mentioning(tx: Tx, mentions: Collection[tuple[str, str]], *, other_than: int) -> list[tuple[str, int]]:
    """The role and event of each match."""
    if not mentions:
        return []
    one = "SELECT role, event_id FROM mentions WHERE digest = ? AND role = ?"
    rows = tx.rows(" UNION ALL ".join([one] * len(mentions)), [part for pair in mentions for part in pair])
    return sorted({(role, event_id) for role, event_id in rows if event_id != other_than})


def has_role(tx: Tx, event_id: int, role: str) -> bool:
    return bool(tx.rows("SELECT 1 FROM mentions WHERE event_id = ? AND role = ? LIMIT 1", [event_id, role]))


def about(tx: Tx, digest: str, limit: int) -> list[int]:
    sql = "SELECT event_id FROM mentions WHERE digest = ? AND role = ? ORDER BY event_id DESC LIMIT ?"
    return [event_id for (event_id,) in tx.rows(sql, [digest, ABOUT, limit])]
