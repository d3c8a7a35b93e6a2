"""Reads IDSIEVE_BROKER once, so that redis-py and Celery reach the same Redis in the same way."""

import ssl
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from ..errors import BrokerError

_TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


@dataclass(frozen=True)
class BrokerUrl:
    address: str  # HOST:PORT or a socket's path: all that a message may show
    db: int
    username: str
    password: str = field(repr=False)
    tls: dict[str, Any]  # empty without TLS

    @property
    def for_redis(self) -> str:
        scheme = "unix" if self.address.startswith("/") else "rediss" if self.tls else "redis"
        return f"{scheme}://{self._login}{self.address}?db={self.db}"

    @property
    def for_celery(self) -> str:
        if self.address.startswith("/"):
            return f"redis+socket://{self._login}{self.address}?virtual_host={self.db}"
        return f"redis://{self._login}{self.address}/{self.db}"

    @property
    def _login(self) -> str:
        return self.password and f"{quote(self.username, '')}:{quote(self.password, '')}@"


def parse_broker_url(url: str) -> BrokerUrl:
    try:
        return _parse(url)
    except ValueError:  # its message may quote the password
        raise BrokerError(
            "IDSIEVE_BROKER is not a Redis URL such as redis://:PASSWORD@HOST:6379/0; write a"
            f" password's special characters as %XX. Only rediss:// takes {', '.join(_TLS_FILES)}"
        ) from None


def _parse(url: str) -> BrokerUrl:
    parts = urlsplit(url)
    options = dict(parse_qsl(parts.query))
    db = options.pop("db", None) or options.pop("virtual_host", None)
    password = options.pop("password", None) or unquote(parts.password or "")
    if parts.scheme in ("unix", "redis+socket") and parts.path and not parts.hostname:
        address = parts.path
    elif parts.scheme in ("redis", "rediss") and parts.hostname:
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        address, db = f"{host}:{parts.port or 6379}", db or parts.path.strip("/")
    else:
        raise ValueError
    tls: dict[str, Any] = {}
    if parts.scheme == "rediss":  # Celery by itself would trust any server
        tls = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
        # From 3.13 Python sets this flag, which refuses an authority made by a plain `openssl req`.
        tls["ssl_exclude_verify_flags"] = [ssl.VERIFY_X509_STRICT]
        tls |= {name: options.pop(name) for name in _TLS_FILES if name in options}
        if options.get("ssl_cert_reqs", "").lower().endswith("required"):
            del options["ssl_cert_reqs"]
    # A bare / ? or # in a password cuts the URL there, and its start would pass for the address.
    if options or "@" in parts.path + parts.query + parts.fragment:
        raise ValueError
    return BrokerUrl(address, int(db or 0), unquote(parts.username or ""), password, tls)
