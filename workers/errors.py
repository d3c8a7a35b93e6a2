"""What can go wrong with a job. Each interface words a remedy by the error's code."""

from ..biometrics.errors import BiometricError, CodedError
from ..storage.database import explaining_errors as explaining_errors
from ..storage.errors import StoreError


class JobError(CodedError):
    code = "refused"


class JobFailedError(JobError):
    """The job failed or was cancelled."""

    code = "job_failed"


class JobTimeoutError(JobError, TimeoutError):
    """The job did not end in the time that its caller gave it."""

    code = "timeout"


class ConflictError(JobError):
    """Someone else came first, or an earlier verdict says otherwise."""

    code = "conflict"


class SignInError(JobError):
    """The token, the session or the password is not valid."""

    code = "not_signed_in"


class TooManyError(JobError):
    """The caller has asked too often, and may ask again after `seconds`."""

    code = "too_many_requests"

    def __init__(self, message: str, seconds: float = 1) -> None:
        super().__init__(message)
        self.seconds = seconds


class ForbiddenError(JobError):
    """The caller's role is too low, or does not reach the gallery."""

    code = "forbidden"


class BrokerError(JobError):
    """Redis or the home node does not answer, or there is none where one is needed."""

    code = "no_broker"


# Storage and biometrics do not import each other, so each layer has its own base.
USER_ERRORS = (JobError, StoreError, BiometricError)
