"""What can go wrong with a store. Each interface words a remedy by the error's code."""


class StoreError(Exception):
    """Base of the errors whose message is meant for the user."""

    code = "refused"

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


class NotFoundError(StoreError):
    """No such store, gallery, subject, sample or job."""

    code = "not_found"


class WrongKeyError(StoreError):
    """The key does not open the store, or one is needed, or none is."""

    code = "wrong_key"


class DamagedError(StoreError):
    """The database's pages are not as they were written."""

    code = "damaged_store"


class NoRoomError(StoreError):
    """The disk is full or the store stayed locked. Nothing was written; trying again may work."""

    code = "no_room"


class LeaseLostError(StoreError):
    """The task was cancelled or given to another worker, so this one's work must be dropped."""

    code = "lease_lost"
