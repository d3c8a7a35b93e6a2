"""What can go wrong in computation. Each message says what was wrong and what to do."""


class BiometricError(Exception):
    """Base of the errors whose message is meant for the user."""


class BadSampleError(BiometricError):
    """One sample cannot be used. It is rejected alone; the caller adds the file's name."""


class ModelError(BiometricError):
    """A matcher or its model files are missing or damaged. No sample is at fault."""


class TooLittleDataError(BiometricError):
    """There are too few samples to fit or measure something. Says how many are needed."""


class SettingError(BiometricError):
    """The options asked for something that cannot be done."""
