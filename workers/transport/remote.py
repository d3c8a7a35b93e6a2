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
from functools import cache, lru_cache
from typing import Any, cast, get_type_hints

import msgspec
import redis
from nacl.exceptions import CryptoError
from nacl.secret import SecretBox

from ...biometrics.errors import SettingError
from ...storage.errors import LeaseLostError, NoRoomError, NotFoundError
from ..dispatch.home import Home
from ..errors import USER_ERRORS, BrokerError, JobError, JobFailedError
from .broker import CALL_TASK, Broker

HOME_QUEUE = "home"
SILENCE_SECONDS = 25  # a home node that does not answer for this long is an error
RESEND_SECONDS = 5
CLOCK_SECONDS = 3600  # an older call is a replay, or comes from a machine with a wrong clock
MIN_KEY_LENGTH = 16
PART_BYTES = 2**17  # each write has its own timeout, so a slow link is not taken for a dead one
MAX_WAITING_CALLS = 1000

METHODS = {
    *("submit", "progress", "outcomes", "jobs", "cancel", "retry", "status", "workers"),
    "fields",
    *("matchers", "claim", "assignment", "note_try", "save_extracted", "renew", "give_up"),
    *("report_alive", "report_gone"),
}
_ONCE = {"cancel", "retry", "claim", "note_try"}  # a second run would differ from the first
_ERRORS = {
    error.__name__: error for error in (LeaseLostError, NoRoomError, NotFoundError, SettingError)
}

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
    error: tuple[str, str, str] | None = None  # its class, its message and its code


def secret_box(key: str) -> SecretBox:
    if len(key) < MIN_KEY_LENGTH:
        raise JobError("the cluster's key is too short; make one with `openssl rand -hex 32`")
    return SecretBox(hashlib.sha256(b"idsieve cluster key" + key.encode()).digest())


def remote_home(broker: Broker, key: str) -> Home:
    """An object with `Home`'s methods that runs them on the home node."""
    return cast(Home, _Caller(broker, secret_box(key)))


def answer_call(home: Home, broker: Broker, box: SecretBox, id: str) -> None:
    sealed, _ = broker.redis.pipeline().get(_call_key(id)).delete(_call_key(id)).execute()
    if sealed is None:
        return
    call = _open(box, sealed, Call)
    if call is None or call.id != id or call.method not in METHODS:
        log.warning("dropped a message that was not sealed with the cluster's key")
        return
    try:
        if abs(time.time() - call.sent) > CLOCK_SECONDS:
            raise JobError("this machine's clock and the home node's differ by over an hour")
        run = _run_once if call.method in _ONCE else _run
        reply = Reply(id, run(home, id, call.method, bytes(call.arguments)))
    except USER_ERRORS as error:
        reply = Reply(id, _raw(None), (type(error).__name__, str(error), error.code))
    except Exception as error:  # its message may hold a subject's id, so it is not logged
        log.error("call failed", extra={"method": call.method, "cause": type(error).__name__})
        reply = Reply(id, _raw(None), ("", f"the home node failed: {error!r}", JobFailedError.code))
    key = f"idsieve.reply.{id}"
    broker.redis.pipeline().rpush(key, _seal(box, reply)).expire(key, SILENCE_SECONDS).execute()


def _run(home: Home, id: str, method: str, arguments: bytes) -> msgspec.Raw:
    try:
        decoded = msgspec.msgpack.decode(arguments, type=_signature(method)[0])
    except msgspec.ValidationError:
        raise JobError("the home node runs another version of idsieve; install the same") from None
    return _raw(getattr(home, method)(*decoded))


_run_once = lru_cache(4096)(_run)


def _call_key(id: str) -> str:
    return f"idsieve.call.{id}"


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
        silent = 0.0  # the time of an upload that goes through is not silence
        while silent < SILENCE_SECONDS:
            since = time.monotonic()
            try:
                self._send(id, sealed, again=silent > 0)
                since = time.monotonic()
                reply = self._receive(id, since + min(RESEND_SECONDS, SILENCE_SECONDS - silent))
            except (redis.RedisError, OSError, BrokerError):
                reply = None
                time.sleep(0.5)
            if reply and reply.error:
                raise _ERRORS.get(reply.error[0], JobError)(*reply.error[1:])
            if reply:
                return msgspec.msgpack.decode(reply.value, type=_signature(method)[1])
            silent += time.monotonic() - since
        with suppress(redis.RedisError, OSError):
            self.broker.redis.delete(_call_key(id))
        raise BrokerError(
            self.broker.problem()
            or f"the home node did not answer within {SILENCE_SECONDS} s; check that its search"
            " worker runs, with this broker and this cluster key"
        )

    def _send(self, id: str, sealed: bytes, again: bool) -> None:
        key, queue = _call_key(id), self.broker.cluster_queue(HOME_QUEUE)
        upload = self.broker.redis.pipeline().set(key, sealed[:PART_BYTES], ex=SILENCE_SECONDS)
        for start in range(PART_BYTES, len(sealed), PART_BYTES):
            upload.append(key, sealed[start : start + PART_BYTES])
        if again:  # nobody may be emptying the queue
            upload.ltrim(queue, 0, MAX_WAITING_CALLS)
        upload.execute()
        self.broker.send(CALL_TASK, id, queue)

    def _receive(self, id: str, until: float) -> Reply | None:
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
