"""Keeps web tools away from link-local addresses, where clouds hand out credentials."""

import asyncio
import re
import socket
import unicodedata
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote

from app.exceptions import ToolError

METADATA_ADDRESSES = {
    ip_address("100.100.100.200"),  # Alibaba Cloud
    ip_address("168.63.129.16"),  # Azure
    ip_address("192.0.0.192"),  # Oracle Cloud
    ip_address("fd00:ec2::254"),  # AWS
    ip_address("fd20:ce::254"),  # Google Cloud
}
METADATA_NAMES = {
    "instance-data",
    "instance-data.ec2.internal",
    "metadata",
    "metadata.goog",
    "metadata.google.internal",
    "metadata.tencentyun.com",
}
ENDING_IN_IPV4 = [
    ip_network(prefix)
    for prefix in ("::/96", "::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96", "64:ff9b:1::/48")
]
# Browsers take any number of slashes, either way round, and end the host at a backslash.
AUTHORITY = re.compile(r"(?:(?:https?|wss?|ftp):|[a-z][a-z0-9+.-]*:(?=/))?[/\\]*([^/\\?#]*)", re.I)
NUMBER_PARTS = re.compile(r"(0x[0-9a-f]*|[0-9]+)(\.(0x[0-9a-f]*|[0-9]+)){0,3}")


def host_of(url: str) -> str:
    """The host that a browser would read from `url`."""
    authority = AUTHORITY.match(re.sub(r"[\x00-\x20]", "", url))
    host = authority[1].rpartition("@")[2] if authority else ""
    return _plain(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0])


def is_forbidden(host: str) -> bool:
    """The rule itself, for a name or an address in any spelling. It looks nothing up."""
    host = _plain(host)
    address = _as_address(host)
    if address is None:
        return host in METADATA_NAMES
    return address.is_link_local or address in METADATA_ADDRESSES


def leads_inward(url: str, target: str) -> bool:
    """Whether a redirect takes a request from the public web to a private address."""
    return _is_private(host_of(target)) and not _is_private(host_of(url))


def check_host(host: str) -> None:
    if is_forbidden(host):
        raise ToolError(f"Refused: {host} is a link-local or cloud metadata address.")


async def check_url(url: str) -> None:
    """Raise `ToolError` if the host is forbidden, or resolves to an address that is."""
    host = host_of(url)
    check_host(host)
    if host and _as_address(host) is None:
        # A name that does not resolve here may still resolve at a proxy, or fails on its own.
        with suppress(OSError, UnicodeError):
            lookup = asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
            for *_, address in await lookup:
                check_host(str(address[0]))


def _is_private(host: str) -> bool:
    if address := _as_address(host):
        return not address.is_global
    return "." not in host or host.endswith((".localhost", ".local", ".internal"))


def _plain(host: str) -> str:
    host = host.strip("[]")
    host = host.partition("%")[0] if ":" in host else unquote(host)  # in IPv6, % starts a zone
    folded = unicodedata.normalize("NFKC", host).lower().replace("。", ".")
    return "".join(c for c in folded if unicodedata.category(c) not in ("Cf", "Mn")).rstrip(".")


def _as_address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        if NUMBER_PARTS.fullmatch(host):  # decimal, octal or hexadecimal, in one to four parts
            return IPv4Address(socket.inet_aton(host.replace("0x", "0x0")))
        address = IPv6Address(host)
    except (OSError, ValueError):
        return None
    if int(address) > 1 and any(address in network for network in ENDING_IN_IPV4):
        return IPv4Address(address.packed[-4:])
    return address.sixtofour or (address.teredo[1] if address.teredo else address)
