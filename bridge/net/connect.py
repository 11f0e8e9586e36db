"""Opening a connection within a deadline that also covers the name lookup and every address tried."""

import ipaddress
import socket
from typing import Any

from bridge.net.deadline import Deadline

_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class PrivateAddress(OSError):
    """The host is a private, loopback or otherwise reserved address."""


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_public(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    if isinstance(parsed, ipaddress.IPv6Address):  # Three ways to spell an IPv4 address in IPv6.
        translated = ipaddress.IPv4Address(parsed.packed[-4:]) if parsed in _NAT64 else None
        parsed = parsed.ipv4_mapped or parsed.sixtofour or translated or parsed
    return parsed.is_global and not parsed.is_multicast


def open_socket(host: str, port: int, deadline: Deadline, *, public_only: bool = False) -> socket.socket:
    """A connected socket whose timeout is the time left, or OSError."""
    candidates = _resolve(host, port, deadline)
    # The addresses checked are the ones dialled, so a second lookup cannot swap them.
    if public_only and not all(is_public(address[0]) for *_, address in candidates):
        raise PrivateAddress
    failure: OSError = TimeoutError()
    for tried, (family, kind, protocol, _, address) in enumerate(candidates, start=1):
        sock = None
        try:
            sock = socket.socket(family, kind, protocol)
            # An address that swallows packets must leave time for the next one.
            sock.settimeout(_time_left(deadline) / (1 if tried == len(candidates) else 2))
            sock.connect(address)
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sock.settimeout(_time_left(deadline))
        except OSError as error:
            failure = error
            if sock is not None:
                sock.close()
        else:
            return sock
    raise failure


def _time_left(deadline: Deadline) -> float:
    if (seconds := deadline.remaining) <= 0:
        raise TimeoutError
    return seconds


def _resolve(host: str, port: int, deadline: Deadline) -> list[Any]:
    def look_up() -> list[Any]:
        return socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)

    return look_up() if is_loopback(host) else deadline.wait_for(look_up)
