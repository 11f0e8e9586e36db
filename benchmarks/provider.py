"""A provider that costs the machine as little as possible. It counts requests and distinct recipients."""

import asyncio
import json
import multiprocessing
import re
import ssl
import uuid

import requests
import trustme

from tests.support.needs import free_port

_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
_RECIPIENT = re.compile(rb'"to": ?\["([^"]+)"')


class _Endpoint(asyncio.Protocol):
    latency, requests, recipients = 0.0, 0, set()

    def connection_made(self, transport):
        self._transport, self._buffer = transport, b""

    def data_received(self, data):
        self._buffer += data
        head, complete, body = self._buffer.partition(b"\r\n\r\n")
        if not complete or len(body) < int(_LENGTH.search(head)[1]):
            return
        self._buffer, shared = b"", _Endpoint
        if head.startswith(b"POST /control"):
            order = json.loads(body)
            self._reply({"requests": shared.requests, "mails": len(shared.recipients)})
            if "latency" in order:
                shared.latency, shared.requests, shared.recipients = order["latency"], 0, set()
            return
        shared.requests += 1
        shared.recipients.add(_RECIPIENT.search(body)[1])
        if shared.latency:
            asyncio.get_running_loop().call_later(shared.latency, self._reply, {"id": str(uuid.uuid4())})
        else:
            self._reply({"id": str(uuid.uuid4())})

    def _reply(self, document):
        body = json.dumps(document).encode()
        head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(body)
        self._transport.write(head + body)


def _serve(port, tls_port, certificate, ready):
    async def forever():
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        for number, tls in [(port, None), (tls_port, context)]:
            await asyncio.get_running_loop().create_server(
                _Endpoint, "127.0.0.1", number, ssl=tls, backlog=1024
            )
        ready.set()
        await asyncio.Event().wait()

    asyncio.run(forever())


class Provider:
    def __init__(self, folder):
        authority, port, tls_port = trustme.CA(), free_port(), free_port()
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        # The usual bundle plus our authority, so that loading it costs what it costs in production.
        self.bundle = folder / "bundle.pem"
        with open(requests.certs.where(), "rb") as usual:  # noqa: PTH123
            self.bundle.write_bytes(usual.read() + authority.cert_pem.bytes())
        self.url, self.tls_url = f"http://127.0.0.1:{port}", f"https://127.0.0.1:{tls_port}"
        self._ready = multiprocessing.Event()
        self._process = multiprocessing.Process(
            target=_serve, args=(port, tls_port, folder / "server.pem", self._ready), daemon=True
        )

    def __enter__(self):
        self._process.start()
        self._ready.wait()
        return self

    def __exit__(self, *_):
        self._process.terminate()

    def reset(self, latency):
        self._control(latency=latency)

    def counts(self):
        counts = self._control()
        return counts["requests"], counts["mails"]

    def _control(self, **order):
        with requests.Session() as session:
            session.trust_env = False
            return session.post(f"{self.url}/control", json=order, timeout=30).json()
