"""Which addresses a model may have fetched. Nothing here touches the network."""

import ipaddress
import re
from collections.abc import Sequence

import httpx

from pegboard.core import kit

SETTING = "under [plugins.web] in settings.toml"
MAX_URL = 2000
_PORTS = {"http": 80, "https": 443}
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
_SCHEME = re.compile(r"(?i)[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))")  # not a host and its port


def url_from(text: str) -> httpx.URL:
    """An address as it is copied from a sentence: quoted, before a full stop, or with no scheme."""
    bare = kit.unquoted(text.strip().rstrip(".,;!?")).strip("<>")
    if len(bare) > MAX_URL:
        raise ValueError(f"The address is over the limit of {MAX_URL:,} characters.")
    try:
        return checked(httpx.URL(bare if _SCHEME.match(bare) else f"https://{bare}"))
    except (httpx.InvalidURL, UnicodeError) as error:
        raise ValueError(f"{kit.one_line(text, 100)} is not a web address.") from error


def checked(url: httpx.URL) -> httpx.URL:
    if url.scheme not in _PORTS:
        raise ValueError(f"Only http and https addresses are fetched, not {url.scheme}.")
    if url.userinfo:
        raise ValueError("An address that holds a user name or a password is not fetched.")
    if not re.fullmatch(rb"[\w.:-]+", url.raw_host) or not 0 < port_of(url) < 65536:
        raise ValueError(f"{kit.one_line(str(url), 100)} is not a web address.")
    return url


def port_of(url: httpx.URL) -> int:
    return _PORTS[url.scheme] if url.port is None else url.port


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else None
        if inner := ip.ipv4_mapped or ip.sixtofour or translated:
            return is_public(str(inner))
        if ip.is_site_local:
            return False
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def is_allowed(url: httpx.URL, allowed: Sequence[str]) -> bool:
    """Whether `allowed` holds its host, alone or with its port."""
    host = f"[{url.host}]" if ":" in url.host else url.host
    return not {url.host, host, f"{host}:{port_of(url)}"}.isdisjoint(each.strip().lower() for each in allowed)


def check_reach(url: httpx.URL, addresses: Sequence[str], allowed: Sequence[str]) -> None:
    """`addresses` are all that its host resolves to."""
    if not (is_allowed(url, allowed) or all(map(is_public, addresses))):
        host = url.netloc.decode()
        raise ValueError(
            f"{host} is on this machine or a private network. "
            f'To fetch from it, add "{host}" to `allow` {SETTING}.'
        )
