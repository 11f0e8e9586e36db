"""gunicorn's threaded worker: no slow client holds a thread for long, and a stop is never abrupt."""

import select
import signal
import socket
import time
from contextlib import suppress
from typing import Any

from gunicorn.workers.gthread import ThreadWorker

from bridge.net.deadline import Deadline
from bridge.web.replies import UPLOAD_SECONDS
from bridge.web.tuning import tune_worker

_LINGER = 2.0
_NEXT_REQUEST_MS = 20


class Worker(ThreadWorker):  # type: ignore[misc]
    seat: int  # Its place among the workers, from zero. The master sets it before the fork.

    def run(self) -> None:
        tune_worker(self.seat, self.cfg.workers)
        self.app.service.start()
        try:
            super().run()
        finally:
            self.app.service.stop()

    def init_signals(self) -> None:
        super().init_signals()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, self.SIGNALS)  # The master blocked them for the fork.

    def handle_exit(self, sig: int, frame: object) -> None:
        if self.alive:  # A second signal could wait for ever on a lock that the code it interrupts holds.
            super().handle_exit(sig, frame)
            self.app.service.stop_claiming()

    def handle_quit(self, sig: int, frame: object) -> None:
        if sig == signal.SIGINT:  # Fly.io's stop signal, and Ctrl-C.
            self.handle_exit(sig, frame)
        else:
            super().handle_quit(sig, frame)

    def accept(self, listener: socket.socket) -> None:
        # Whoever wakes first takes a whole burst of connections, and keeps them. Give the others a start.
        if self.nr_conns > min(self.app.connections) + 1:
            time.sleep(0.002)
        super().accept(listener)

    def notify(self) -> None:
        self.app.connections[self.seat % len(self.app.connections)] = self.nr_conns
        super().notify()

    def handle(self, conn: Any) -> Any:
        conn.data_ready = True  # The deadline bounds the wait for the first byte too.
        while True:
            with Deadline(UPLOAD_SECONDS, socket.SHUT_RD) as conn.headers_deadline:
                conn.headers_deadline.watch(conn.sock)
                if not super().handle(conn):
                    _linger(conn.sock)
                    return False
            # A busy connection keeps its thread, which saves two hand-overs through the main one.
            if self.nr_conns >= self.cfg.threads or not _has_next_request(conn.sock):
                return True

    def handle_request(self, req: Any, conn: Any) -> Any:
        conn.headers_deadline.watch(None)
        return super().handle_request(req, conn)


def _has_next_request(sock: socket.socket) -> bool:
    poll = select.poll()
    poll.register(sock, select.POLLIN)
    return bool(poll.poll(_NEXT_REQUEST_MS))


def _linger(sock: socket.socket) -> None:
    """Let the client read its reply before the close. gunicorn would wait for that on its one main thread."""
    end = time.monotonic() + _LINGER
    with suppress(OSError):
        sock.shutdown(socket.SHUT_WR)
        while (remaining := end - time.monotonic()) > 0:
            sock.settimeout(remaining)
            if not sock.recv(65536):
                break
    with suppress(OSError):
        sock.shutdown(socket.SHUT_RD)
