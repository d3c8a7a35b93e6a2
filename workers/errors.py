"""What can go wrong with a job. Each message says what was wrong and what to do."""

from ..biometrics.errors import BiometricError
from ..storage.database import explaining_errors as explaining_errors
from ..storage.errors import StoreError


class JobError(Exception):
    """Base of the errors whose message is meant for the user."""


class JobFailedError(JobError):
    """The job failed or was cancelled."""


class BrokerError(JobError):
    """Redis or the home node does not answer, or there is none where one is needed."""


# Storage and biometrics do not import each other, so each layer has its own base.
USER_ERRORS = (JobError, StoreError, BiometricError)
