"""The threads that talk to providers, and the limit on how many there are."""

import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from bridge.outbox.claims import Claim, Work
from bridge.outbox.preparing import prepare
from bridge.outbox.sending import attempt_and_record
from bridge.project import Project
from bridge.store import Database
from bridge.store.base import T
from bridge.store.records import Message

FOR_REQUESTS = "(requests)"
REQUEST_PLACES = 96
LANE_PLACES = 32  # For each provider, so that one that hangs cannot hold up another.


class Workers:
    """A place is reserved before a claim is made, so no lease runs out while it waits for a thread."""

    def __init__(self, project: Project, db: Database) -> None:
        self.project, self.db = project, db
        self.stopping = threading.Event()
        self._busy: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(max_workers=10_000, thread_name_prefix="send")

    @property
    def idle(self) -> bool:
        with self._lock:
            return not self._busy.total()

    def reserve(self, group: str, wanted: int = 1) -> int:
        """Returns how many places were free."""
        limit = REQUEST_PLACES if group == FOR_REQUESTS else LANE_PLACES
        with self._lock:
            granted = 0 if self.stopping.is_set() else min(wanted, limit - self._busy[group])
            self._busy[group] += granted
            return granted

    def release(self, group: str, count: int = 1) -> None:
        with self._lock:
            self._busy[group] -= count

    def start(self, group: str, task: Callable[[], T]) -> Future[T]:
        """Uses up one reserved place."""

        def run() -> T:
            try:
                return task()
            finally:
                self.release(group)
                if group != FOR_REQUESTS:
                    self.db.work_due.set()

        return self._pool.submit(run)

    def perform(self, work: Work) -> Message | None:
        """Returns the message that was attempted, if any."""
        if not isinstance(work, Claim):
            claim = prepare(self.project, self.db, work, claim=not self.stopping.is_set())
            if claim is None:
                return None
            work = claim
        return attempt_and_record(self.project, self.db, work, self.stopping)

    def finish(self) -> None:
        self.stopping.set()
        self.db.work_due.set()
        self._pool.shutdown()
