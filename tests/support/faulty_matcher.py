"""A palm matcher that fails on demand. `faults.Traps` installs it as a user would theirs."""

import os
import signal
import time
import traceback
from contextlib import suppress
from pathlib import Path

from idsieve.biometrics.errors import ModelError
from idsieve.biometrics.matchers.palm.matcher import CompetitiveCodeMatcher

POISON, STALL = b"this crashes the decoder", b"this stalls the decoder"


class FaultyMatcher(CompetitiveCodeMatcher):
    name = "faulty"
    version = os.environ.get("FAULTY_VERSION", "1")

    def extract(self, sample):
        if sample.data.endswith(POISON):
            os.kill(os.getpid(), signal.SIGSEGV)
        if sample.data.endswith(STALL):
            time.sleep(3600)
        if Path(__file__).with_name("no-model").exists() and not sample.kept:
            raise ModelError("the model faulty.onnx is missing")
        _spring_traps()
        return super().extract(sample)

    def smooth(self, probe, templates, rows):
        _spring_traps()
        return super().smooth(probe, templates, rows)

    def vectors(self, templates):
        _spring_traps()
        return super().vectors(templates)


def _spring_traps():
    """A trap is named after a function. The first process to come from it signs, and freezes."""
    for trap in Path(__file__).parent.glob("*.set"):
        if trap.stem in {frame.f_code.co_name for frame, _ in traceback.walk_stack(None)}:
            with suppress(FileNotFoundError):
                trap.rename(trap.with_name(f"{os.getpid()}.caught"))
                os.kill(os.getpid(), signal.SIGSTOP)
