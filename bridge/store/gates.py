"""Pauses, rate limits and account faults, which every process must agree on."""

from dataclasses import astuple

from bridge.store.base import Tx
from bridge.store.records import Gate

# The gate that `pause` closes. Its `paused_until` holds when the pause began, or zero.
OPERATOR = "*"


def every(tx: Tx) -> dict[str, Gate]:
    if "gates" not in tx.cache:
        sql = "SELECT provider, paused_until, paused_total, next_slot, probe_at, released_at FROM gates"
        tx.cache["gates"] = {row[0]: Gate(*row) for row in tx.rows(sql)}
    found: dict[str, Gate] = tx.cache["gates"]
    return found


def get(tx: Tx, provider: str) -> Gate:
    return every(tx).get(provider) or Gate(provider)


def locked(tx: Tx, provider: str) -> Gate:
    tx.lock(f"gate:{provider}")
    tx.cache.pop("gates", None)
    return get(tx, provider)


def save(tx: Tx, gate: Gate) -> None:
    tx.run(
        "INSERT INTO gates VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (provider) DO UPDATE SET"
        " paused_until = excluded.paused_until, paused_total = excluded.paused_total,"
        " next_slot = excluded.next_slot, probe_at = excluded.probe_at, released_at = excluded.released_at",
        astuple(gate),
    )
    every(tx)[gate.provider] = gate


def paused_since(tx: Tx) -> float | None:
    return get(tx, OPERATOR).paused_until or None


def active_time(tx: Tx, provider: str) -> float:
    """A clock that stands still while the provider, or all sending, is paused."""
    gate = get(tx, provider)
    served = gate.paused_total - max(0, gate.paused_until - tx.now)
    return (paused_since(tx) or tx.now) - served - get(tx, OPERATOR).paused_total
