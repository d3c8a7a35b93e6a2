"""A connection to Redis, and in plain words why there is none."""

import hashlib
import ssl
from contextlib import closing
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from ..errors import BrokerError
from .broker_url import parse_broker_url

SOCKET_SECONDS = 2
AWAY = (redis.RedisError, OSError)

# By OpenSSL's X509_V_ERR numbers.
_NO_AUTHORITY = "add ?ssl_ca_certs=FILE to IDSIEVE_BROKER, naming the authority that signed it"
_OTHER_NAME = "use the name or address in IDSIEVE_BROKER that the certificate was made for"
_OUT_OF_DATE = "check this machine's clock, or renew the certificate"
_ADVICE = (
    dict.fromkeys((2, 18, 19, 20, 21), _NO_AUTHORITY)
    | dict.fromkeys((62, 64), _OTHER_NAME)
    | dict.fromkeys((9, 10), _OUT_OF_DATE)
)


def connect(url: str) -> Any:
    parsed = parse_broker_url(url)
    return redis.Redis.from_url(
        parsed.for_redis,
        socket_timeout=SOCKET_SECONDS,
        socket_connect_timeout=SOCKET_SECONDS,
        retry=Retry(NoBackoff(), 0),
        **parsed.tls,
    )


def problem(url: str) -> str | None:
    """Why Redis cannot be used for now, if it cannot. A refusal, which will last, is raised.

    It connects anew, since an open connection outlasts the removal of the server's socket.
    """
    try:
        with closing(connect(url)) as server:
            server.ping()
    except AWAY as error:
        where, cause = f"Redis at {parse_broker_url(url).address}", error.__context__
        if isinstance(error, redis.AuthenticationError):
            raise BrokerError(f"{where} refuses the password in IDSIEVE_BROKER") from None
        if isinstance(cause, ssl.SSLCertVerificationError):
            advice = _ADVICE.get(cause.verify_code, "make its certificate again")
            reason = cause.verify_message.rstrip(".")
            raise BrokerError(f"{where} is not trusted ({reason}); {advice}") from None
        return f"{where} does not answer ({error}); check IDSIEVE_BROKER"
    return None


def cluster_name(key: str) -> str:
    return hashlib.sha256(b"idsieve cluster name" + key.encode()).hexdigest()[:16]
