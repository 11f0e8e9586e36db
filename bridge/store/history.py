"""What happened to a message: its attempts, notes and delivery events."""

from typing import NamedTuple

from bridge.store.base import Tx
from bridge.store.records import Attempt, Message


class Note(NamedTuple):
    at: float
    text: str


class StoredDelivery(NamedTuple):
    at: float
    kind: str
    delivery: str | None


def start_attempt(tx: Tx, message: Message) -> None:
    sql = "INSERT INTO attempts (message_id, number, provider, started) VALUES (?, ?, ?, ?)"
    tx.run(sql, [message.id, message.attempts, message.provider, tx.now])


def finish_attempt(tx: Tx, message_id: int, number: int, outcome: str, detail: str) -> None:
    sql = "UPDATE attempts SET finished = ?, outcome = ?, detail = ? WHERE message_id = ? AND number = ?"
    tx.run(sql, [tx.now, outcome, detail, message_id, number])


def attempts(tx: Tx, message_id: int) -> list[Attempt]:
    sql = "SELECT number, provider, started, finished, outcome, detail FROM attempts WHERE message_id = ?"
    return [Attempt(*row) for row in tx.rows(f"{sql} ORDER BY number", [message_id])]


def note(tx: Tx, message_id: int, text: str) -> None:
    tx.run("INSERT INTO notes (message_id, at, text) VALUES (?, ?, ?)", [message_id, tx.now, text])


def notes(tx: Tx, message_id: int) -> list[Note]:
    sql = "SELECT at, text FROM notes WHERE message_id = ? ORDER BY id"
    return [Note(*row) for row in tx.rows(sql, [message_id])]


def add_delivery(
    tx: Tx, provider: str, event_id: str, provider_id: str, kind: str, delivery: str | None
) -> bool:
    """False: this event has been here before."""
    return bool(
        tx.run(
            "INSERT INTO deliveries (provider, event_id, provider_id, kind, delivery, at)"
            " VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (provider, event_id) DO NOTHING",
            [provider, event_id, provider_id, kind, delivery, tx.now],
        )
    )


def adopt_deliveries(tx: Tx, message: Message, provider_id: str) -> list[StoredDelivery]:
    """Link the events about this provider id that had no message yet."""
    # `|| ''` keeps the planner off the index by provider, which would walk all of its events.
    rows = tx.rows(
        "UPDATE deliveries SET message_id = ? WHERE provider_id = ? AND message_id IS NULL"
        " AND provider || '' = ? RETURNING at, kind, delivery",
        [message.id, provider_id, message.provider],
    )
    return [StoredDelivery(*row) for row in rows]


def deliveries(tx: Tx, message_id: int) -> list[StoredDelivery]:
    sql = "SELECT at, kind, delivery FROM deliveries WHERE message_id = ? ORDER BY at, id"
    return [StoredDelivery(*row) for row in tx.rows(sql, [message_id])]
