"""gunicorn, set up for webhooks: no slow client holds a thread for long, and a stop is never abrupt."""

import gc
import signal
import socket
import time
from contextlib import suppress
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.workers.gthread import ThreadWorker

from bridge import log
from bridge.net.deadline import Deadline
from bridge.outbox.service import Service
from bridge.web.app import build_app
from bridge.web.replies import UPLOAD_SECONDS
from bridge.web.start_up import worker_count

_LINGER = 2.0
_SETTINGS = {
    "threads": 400,  # Started only when needed. Far more than can wait for mail, so /healthz finds one.
    "worker_connections": 700,  # With connections to providers, within the usual 1,024 open files.
    "keepalive": 95,  # Longer than a platform's router keeps its side, so that it never reuses a closed one.
    "graceful_timeout": 25,  # Heroku, Render and our manifests allow 30.
    "preload_app": True,
    "control_socket_disable": True,
    "loglevel": "warning",
}


class _Worker(ThreadWorker):  # type: ignore[misc]
    def run(self) -> None:
        self.app.service.start()
        try:
            super().run()
        finally:
            self.app.service.stop()

    def handle_exit(self, sig: int, frame: object) -> None:
        self.app.service.stop_claiming()
        super().handle_exit(sig, frame)

    def handle_quit(self, sig: int, frame: object) -> None:
        if sig == signal.SIGINT:  # Fly.io's stop signal, and Ctrl-C.
            self.handle_exit(sig, frame)
        else:
            super().handle_quit(sig, frame)

    def handle(self, conn: Any) -> Any:
        conn.data_ready = True  # The deadline bounds the wait for the first byte too.
        with Deadline(UPLOAD_SECONDS, socket.SHUT_RD) as conn.headers_deadline:
            conn.headers_deadline.watch(conn.sock)
            keep_alive = super().handle(conn)
        if not keep_alive:
            _linger(conn.sock)
        return keep_alive

    def handle_request(self, req: Any, conn: Any) -> Any:
        conn.headers_deadline.watch(None)
        return super().handle_request(req, conn)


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


class _Master(Arbiter):  # type: ignore[misc]
    def signal(self, sig: int, frame: object) -> None:
        # gunicorn takes SIGINT, even a repeated one during a graceful stop, as the order to cut sends short.
        super().signal(signal.SIGTERM if sig == signal.SIGINT else sig, frame)


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, service: Service, settings: dict[str, object]) -> None:
        self.service, self._settings = service, settings
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._settings.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        app = build_app(self.service)
        gc.collect()
        gc.freeze()  # The collector would otherwise write to, and so copy, every page that workers share.
        return app


def serve(service: Service, host: str, port: int) -> None:
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    settings = _SETTINGS | {
        "bind": address,
        "workers": worker_count(),
        "worker_class": _Worker,
        "when_ready": lambda _: log.info("listening", url=f"http://{address}"),
    }
    _Master(_Server(service, settings)).run()
