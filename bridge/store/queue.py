"""Finding the messages that need work. States are written out, so that partial indexes apply."""

from collections.abc import Iterator
from typing import NamedTuple

from bridge.store.base import Tx
from bridge.store.messages import select
from bridge.store.records import Message

_ACCOUNT_FAULT = "state = 'held' AND reason IN ('account', 'quota') AND provider = ?"
_IN_LINE = "order_key = ? AND due_at IS NOT NULL"


class Lane(NamedTuple):
    name: str
    priority: int
    due_at: float  # Of its earliest message.


def lanes(tx: Tx) -> Iterator[Lane]:
    """One index seek for each lane and priority, however long the queue."""
    first = "SELECT lane, priority, due_at FROM messages WHERE state = 'queued' AND {} LIMIT 1"
    same_lane = first.format("lane = ? AND priority > ? ORDER BY priority, due_at")
    next_lane = first.format("lane > ? ORDER BY lane, priority, due_at")
    found = tx.rows(first.format("lane >= '' ORDER BY lane, priority, due_at"))
    while found:
        yield (lane := Lane(*found[0]))
        found = tx.rows(same_lane, [lane.name, lane.priority]) or tx.rows(next_lane, [lane.name])


def take_due(tx: Tx, lane: Lane, limit: int) -> list[Message]:
    clauses = "WHERE state = 'queued' AND lane = ? AND priority = ? AND due_at <= ? ORDER BY due_at LIMIT ?"
    return select(tx, clauses + tx.skip_locked, [lane.name, lane.priority, tx.now, limit])


def is_behind_another(tx: Tx, message: Message) -> bool:
    """Is one with its order key being sent, or older and waiting for anything but its scheduled time?"""
    # `+ 0` keeps the planner off the index by age, which would walk the whole queue.
    return bool(
        tx.rows(
            f"SELECT 1 FROM messages WHERE {_IN_LINE} AND state = 'sending' UNION ALL"
            f" SELECT 1 FROM messages WHERE {_IN_LINE} AND state = 'queued' AND (event_created, id) < (?, ?)"
            " AND not_before + 0 <= ? AND reason <> 'lookup_failed' LIMIT 1",
            [message.order_key, message.order_key, message.event_created, message.id or 2**62, tx.now],
        )
    )


def call_next_in_line(tx: Tx, order_key: str) -> None:
    called = tx.run(
        "UPDATE messages SET due_at = ? WHERE id = (SELECT id FROM messages"
        f" WHERE {_IN_LINE} AND state = 'queued' AND reason = 'waiting_turn'"
        " ORDER BY event_created, id LIMIT 1) AND state = 'queued'",
        [tx.now, order_key],
    )
    tx.made_work_due |= bool(called)


def lapsed_leases(tx: Tx, limit: int) -> list[Message]:
    return select(tx, "WHERE state = 'sending' AND due_at <= ? LIMIT ?", [tx.now, limit])


def expired(tx: Tx, limit: int) -> list[Message]:
    clauses = "WHERE state IN ('queued', 'held', 'unknown') AND expires_at <= ? LIMIT ?"
    return select(tx, clauses, [tx.now, limit])


def due_for_search(tx: Tx, limit: int) -> list[Message]:
    return select(tx, "WHERE state = 'unknown' AND due_at <= ? ORDER BY due_at LIMIT ?", [tx.now, limit])


def oldest_due(tx: Tx) -> float | None:
    """When the longest-waiting message first became due."""
    sql = "SELECT not_before FROM messages WHERE state = 'queued' AND not_before <= ? ORDER BY 1 LIMIT 1"
    found: float | None = tx.value(sql, [tx.now])
    return found


def next_probe(tx: Tx, provider: str) -> Message | None:
    """The one tried longest ago, so that one bad sender cannot keep the others held."""
    return next(iter(select(tx, f"WHERE {_ACCOUNT_FAULT} ORDER BY updated_at LIMIT 1", [provider])), None)


def release_account_faults(tx: Tx, provider: str) -> int:
    return _requeue(tx, "lane", _ACCOUNT_FAULT, [provider])


def replan_held(tx: Tx) -> int:
    return _requeue(tx, "''", "state = 'held'", [])


def _requeue(tx: Tx, lane: str, condition: str, values: list[str]) -> int:
    count = tx.run(
        f"UPDATE messages SET state = 'queued', reason = '', detail = '', lane = {lane}, setbacks = 0,"
        " give_up_from = NULL, version = version + 1, updated_at = ?, due_at = ?,"
        f" not_before = CASE WHEN not_before > ? THEN not_before ELSE ? END WHERE {condition}",
        [*[tx.now] * 4, *values],
    )
    tx.made_work_due = True
    tx.counts["state", "held"] -= count
    tx.counts["state", "queued"] += count
    return count


def clear_paused(tx: Tx) -> None:
    tx.run("UPDATE messages SET reason = '', detail = '' WHERE state = 'queued' AND reason = 'paused'")
