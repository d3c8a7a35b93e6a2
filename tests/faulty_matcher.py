"""A palm matcher that fails on demand. `tests.faults.Traps` installs it as a user would theirs."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from idsieve.biometrics.errors import ModelError
from idsieve.biometrics.matchers.palm.matcher import CompetitiveCodeMatcher

POISON = b"this crashes the decoder"


class FaultyMatcher(CompetitiveCodeMatcher):
    name = "faulty"
    version = os.environ.get("FAULTY_VERSION", "1")

    def extract(self, sample):
        if sample.data.endswith(POISON):
            os.kill(os.getpid(), signal.SIGSEGV)
        if not sample.kept:
            _spring("extract")
            if (Path(__file__).parent / "no-model").exists():
                raise ModelError("the model faulty.onnx is missing")
        return super().extract(sample)

    def smooth(self, probe, templates, rows):
        _spring("smooth")
        return super().smooth(probe, templates, rows)

    def vectors(self, templates):
        _spring("vectors")
        return super().vectors(templates)


def _spring(trap):
    """The first process to pass a trap that is set signs it, and freezes."""
    path = Path(__file__).with_name(f"{trap}.set")
    with suppress(FileNotFoundError):
        path.rename(path.with_name(f"{os.getpid()}.caught"))
        os.kill(os.getpid(), signal.SIGSTOP)
