"""Events that undo mail. Each side leaves a mention that the other finds, so either may come first."""

from collections.abc import Collection, Iterator

from bridge.net.incoming import BadBody
from bridge.outbox.transitions import cancel, commit_state, set_state
from bridge.project import Project
from bridge.routing.route import Route
from bridge.rules.missing import RuleError
from bridge.rules.scope import Scope
from bridge.sources import Event
from bridge.states import Reason, State
from bridge.store import Tx, events, messages
from bridge.store.records import StoredEvent
from bridge.text import digest

Mention = tuple[str, str]


def cancel_digests(project: Project, route: Route, scope: Scope) -> list[str]:
    values = project.router.cancel_values(route, scope) if route.cancel_on else ()
    return sorted(map(digest, values))


def lock(tx: Tx, digests: Collection[str]) -> None:
    """Two events that arrive together must not each miss the other."""
    tx.lock(*(f"undo:{value}" for value in digests))


def restore(tx: Tx, project: Project, stored: StoredEvent) -> Event | None:
    """None if its payload was not kept, or its source is no longer configured."""
    payload, source = events.payload(tx, stored.id), project.sources.get(stored.source)
    if payload is None or source is None:
        return None
    try:
        return source.read(payload, stored.key.partition(":")[2], stored.received)
    except BadBody:  # The source has another type now.
        return None


def undo_earlier_mail(
    tx: Tx, project: Project, event: Event, event_id: int, marks: dict[str, list[str]]
) -> None:
    """`marks` holds this event's cancel digests for each route that it can undo."""
    routes = {events.awaits(name): project.router.routes[name] for name in marks}
    wanted = [(value, events.awaits(name)) for name, values in marks.items() for value in values]
    for role, other_id in events.mentioning(tx, wanted, other_than=event_id):
        route = routes[role]
        open_mail = [
            message
            for message in messages.of_event(tx, other_id)
            if message.route == route.name and message.state not in (State.ACCEPTED, State.SKIPPED)
        ]
        if not open_mail:
            continue
        try:
            if project.router.undoes(route, event, _as_known(tx, project, other_id), tx.now):
                for seen in open_mail:
                    cancel(tx, messages.locked(tx, seen), _cancelled_by(event))
        except RuleError as error:
            for seen in open_mail:
                message = messages.locked(tx, seen)
                if message.state == State.QUEUED and not message.possibly_sent:
                    set_state(message, State.HELD, Reason.RULE, rule_failure(route, error))
                    commit_state(tx, message)


def find_undoing(
    tx: Tx, project: Project, route: Route, event: Event, event_id: int, digests: list[str]
) -> str | None:
    """Why this event's mail is already undone, if it is. Raises RuleError."""
    for other in _undoing_candidates(tx, project, route, event_id, digests):
        if project.router.undoes(route, other, event, tx.now):
            return _cancelled_by(other)
    return None


def rule_failure(route: Route, error: RuleError) -> str:
    return f"routes.{route.name}.{error}. Correct it, then restart or run `email-bridge retry`."


def _undoing_candidates(
    tx: Tx, project: Project, route: Route, event_id: int, digests: list[str]
) -> Iterator[Event]:
    wanted = [(value, events.cancels(route.name)) for value in digests]
    for _, other_id in reversed(events.mentioning(tx, wanted, other_than=event_id)):
        other = _as_known(tx, project, other_id)
        if route in project.router.undone_by(other):
            yield other


def _as_known(tx: Tx, project: Project, event_id: int) -> Event:
    """Once its payload is gone, an event still has its type, its time and `data.id`."""
    stored = events.get(tx, event_id)
    event_name = stored.key.partition(":")[2]
    outline = Event(stored.source, event_name, stored.type, stored.created, {}, {"id": stored.object_id})
    return restore(tx, project, stored) or outline


def _cancelled_by(event: Event) -> str:
    return f"Cancelled by {event.type} ({event.key})."
