"""What can go wrong with a store. Each message says what was wrong and what to do."""


class StoreError(Exception):
    """Base of the errors whose message is meant for the user."""


class NotFoundError(StoreError):
    """No such store, gallery, subject, sample or job."""


class WrongKeyError(StoreError):
    """The key does not open the store, or one is needed, or none is."""


class DamagedError(StoreError):
    """The database's pages are not as they were written."""


class NoRoomError(StoreError):
    """The disk is full or the store stayed locked. Nothing was written; trying again may work."""


class LeaseLostError(StoreError):
    """The task was cancelled or given to another worker, so this one's work must be dropped."""
