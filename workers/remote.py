"""Calls to the home node from machines that share only Redis with it.

A call and its reply are sealed with the cluster's key (NaCl's secretbox: XSalsa20 and Poly1305),
and lie in Redis under keys that expire. The Celery message carries only the call's random id.
"""

import hashlib
import logging
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, cast, get_type_hints

import msgspec
import redis
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from ..storage.errors import LeaseLostError, NoRoomError, NotFoundError
from .broker import CALL_TASK, Broker
from .errors import USER_ERRORS, BrokerError, JobError
from .home import Home

HOME_QUEUE = "home"
SILENCE_SECONDS = 25  # a home node that does not answer for this long is an error
RESEND_SECONDS = 5
CLOCK_SECONDS = 3600  # an older call is a replay, or comes from a machine with a wrong clock
MIN_KEY_LENGTH = 16

METHODS = {
    *("submit", "progress", "outcomes", "jobs", "cancel", "retry", "status", "workers"),
    *("matchers", "claim", "assignment", "note_try", "save_extracted", "renew", "give_up"),
    *("report_alive", "report_gone"),
}
_ERRORS = {error.__name__: error for error in (LeaseLostError, NoRoomError, NotFoundError)}

log = logging.getLogger("idsieve")


@dataclass(frozen=True)
class Call:
    id: str
    sent: float
    method: str
    arguments: msgspec.Raw


@dataclass(frozen=True)
class Reply:
    to: str
    value: msgspec.Raw
    error: tuple[str, str] | None = None


def secret_box(key: str) -> SecretBox:
    if len(key) < MIN_KEY_LENGTH:
        raise JobError("the cluster's key is too short; make one with `openssl rand -hex 32`")
    return SecretBox(hashlib.sha256(b"idsieve cluster key" + key.encode()).digest())


def remote_home(broker: Broker, key: str) -> Home:
    """An object with `Home`'s methods that runs them on the home node."""
    return cast(Home, _Caller(broker, secret_box(key)))


def answer_call(home: Home, broker: Broker, box: SecretBox, id: str) -> None:
    sealed = broker.redis.getdel(f"idsieve.call.{id}")
    if sealed is None:
        return
    call = _open(box, sealed, Call)
    if call is None or call.id != id or call.method not in METHODS:
        log.warning("dropped a message that was not sealed with the cluster's key")
        return
    try:
        if abs(time.time() - call.sent) > CLOCK_SECONDS:
            raise JobError("this machine's clock and the home node's differ by over an hour")
        arguments = msgspec.msgpack.decode(call.arguments, type=_signature(call.method)[0])
        reply = Reply(id, _raw(getattr(home, call.method)(*arguments)))
    except (*USER_ERRORS, msgspec.ValidationError) as error:
        reply = Reply(id, _raw(None), (type(error).__name__, str(error)))
    key = f"idsieve.reply.{id}"
    broker.redis.pipeline().rpush(key, _seal(box, reply)).expire(key, SILENCE_SECONDS).execute()


class _Caller:
    def __init__(self, broker: Broker, box: SecretBox) -> None:
        self.broker, self._box = broker, box

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method not in METHODS:
            raise AttributeError(method)
        return lambda *arguments: self._call(method, arguments)

    def _call(self, method: str, arguments: tuple) -> Any:
        id = secrets.token_hex(16)
        sealed = _seal(self._box, Call(id, time.time(), method, _raw(arguments)))
        deadline = time.monotonic() + SILENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                reply = self._exchange(id, sealed, min(deadline, time.monotonic() + RESEND_SECONDS))
            except (redis.RedisError, OSError, BrokerError):
                time.sleep(0.5)
                continue
            if reply and reply.error:
                raise _ERRORS.get(reply.error[0], JobError)(reply.error[1])
            if reply:
                return msgspec.msgpack.decode(reply.value, type=_signature(method)[1])
        with suppress(redis.RedisError, OSError):
            self.broker.redis.delete(f"idsieve.call.{id}")
        raise BrokerError(
            self.broker.problem()
            or f"the home node did not answer within {SILENCE_SECONDS} s; check that its search"
            " worker runs, with this broker and this cluster key"
        )

    def _exchange(self, id: str, sealed: bytes, until: float) -> Reply | None:
        self.broker.redis.set(f"idsieve.call.{id}", sealed, ex=SILENCE_SECONDS)
        self.broker.send(CALL_TASK, id, self.broker.cluster_queue(HOME_QUEUE))
        while time.monotonic() < until:
            popped = self.broker.redis.blpop(f"idsieve.reply.{id}", 1)
            reply = popped and _open(self._box, popped[1], Reply)
            if reply and reply.to == id:
                return reply
        return None


@cache
def _signature(method: str) -> tuple[Any, Any]:
    """The type of a `Home` method's arguments, as a tuple, and of its result."""
    *arguments, result = get_type_hints(getattr(Home, method)).values()
    return tuple.__class_getitem__(tuple(arguments)), result


def _raw(value: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.msgpack.encode(value))


def _seal(box: SecretBox, message: Call | Reply) -> bytes:
    return bytes(box.encrypt(msgspec.msgpack.encode(message)))


def _open(box: SecretBox, sealed: bytes, kind: type) -> Any:
    try:
        return msgspec.msgpack.decode(box.decrypt(sealed), type=kind)
    except (CryptoError, msgspec.DecodeError):
        return None
