"""A process that is kept running: started again when it ends, and replaced when it freezes."""

import logging
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from ..errors import BrokerError
from .pulse import READY
from .stopping import stop
from .vitals import Spell

START_SECONDS = 60  # until its first sign of life
LONGEST_PAUSE = 8  # between starts that fail
STARTUP_FAILURES = 3
LAST_LINES = 3

log = logging.getLogger("idsieve")


@dataclass(frozen=True)
class Program:
    """One of ours calls `pulse.start` and says `READY`. Any other needs `answers`."""

    name: str
    command: list[str]
    environment: dict[str, str] = field(repr=False)
    frozen_seconds: float
    answers: Callable[[], bool] | None = None
    prepare: Callable[[], None] = lambda: None  # before each start


class Child:
    def __init__(self, program: Program) -> None:
        self.program, self.ready = program, False
        self.process: psutil.Popen | None = None
        self._failures, self._started, self._asked = 0, -float("inf"), 0.0
        self._silence, self._heard, self._last_words = Spell(), False, list[str]()

    def tend(self, give_up: bool) -> bool:
        """Call it often. True if a process was started."""
        if self.process:
            ended = self.process.poll() is not None
            lines = self._listen(self.process)
            if not ended and not self._is_frozen(self.process, lines):
                return False
            self._bury(self.process, give_up)
        if time.monotonic() < self._started + min(2 ** max(self._failures - 2, 0), LONGEST_PAUSE):
            return False
        self._start()
        return True

    def _start(self) -> None:
        program = self.program
        program.prepare()
        self.process = psutil.Popen(
            program.command,
            env=program.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if program.answers else None,  # ours log JSON themselves
        )
        os.set_blocking(self.process.stdout.fileno(), False)
        self._started, self._silence = time.monotonic(), Spell()
        self.ready, self._heard, self._last_words = False, False, []

    def _listen(self, process: psutil.Popen) -> list[str]:
        lines = (process.stdout.read() or b"").decode(errors="replace").splitlines()
        words = [line for line in lines if line.strip() not in ("", READY)]
        self._last_words = (self._last_words + words)[-LAST_LINES:]
        return lines

    def _is_frozen(self, process: psutil.Popen, lines: list[str]) -> bool:
        alive, ready = bool(lines), READY in lines
        if answers := self.program.answers:
            if self.ready and time.monotonic() < self._asked + 1:
                return False
            alive = ready = answers()
            self._asked = time.monotonic()
        if ready:
            self.ready, self._failures, self._last_words = True, 0, []
        with suppress(psutil.NoSuchProcess):
            self._heard = self._heard or alive or process.status() == psutil.STATUS_STOPPED
        limit = self.program.frozen_seconds if self._heard else START_SECONDS
        return self._silence.lasted(not alive) > limit

    def _bury(self, process: psutil.Popen, give_up: bool) -> None:
        name, cause = self.program.name, " | ".join(self._last_words)
        if process.returncode is None:
            cause = "it gave no sign of life"
            stop([process], gently=False)
        self.close()
        log.warning("restarting", extra={"child": name, "exit": process.returncode, "cause": cause})
        self._failures += process.returncode != -signal.SIGKILL
        if give_up and self._failures >= STARTUP_FAILURES:
            cause = cause or shlex.join(self.program.command)
            raise BrokerError(f"the {name} process does not start: {cause}")

    def close(self) -> None:
        if self.process:
            self.process.poll()
            self.process.stdout.close()
        self.process, self.ready = None, False
