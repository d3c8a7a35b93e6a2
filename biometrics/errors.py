"""What can go wrong in computation.

A message says what was wrong, and what to do where that is the same for everyone. Where the remedy
is an option or a command, each interface words it, and finds it by the error's code.
"""


class CodedError(Exception):
    """An error whose message is meant for the user, with a code that programs can rely on."""

    code: str

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


class BiometricError(CodedError):
    code = "bad_input"


class BadSampleError(BiometricError):
    """One sample cannot be used. It is rejected alone; the caller adds the file's name."""

    code = "bad_sample"


class ModelError(BiometricError):
    """A matcher or its model files are missing or damaged. No sample is at fault."""

    code = "bad_model"


class TooLittleDataError(BiometricError):
    """There are too few samples to fit or measure something. Says how many are needed."""

    code = "too_little_data"


class SettingError(BiometricError):
    """The options asked for something that cannot be done."""

    code = "bad_request"
