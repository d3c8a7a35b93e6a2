"""Who is asking, and the one check of what they may do."""

from dataclasses import dataclass
from enum import StrEnum

from .errors import ForbiddenError
from .settings import actor


class Role(StrEnum):
    """Each may do all that the one before it may."""

    CLERK = "clerk"  # enrolls, searches and verifies
    REVIEWER = "reviewer"  # looks people up, and settles cases
    ADMIN = "admin"  # erases, exports, and runs the store


_RANKS = {role: rank for rank, role in enumerate(Role)}


@dataclass(frozen=True)
class Caller:
    name: str  # for the audit log
    role: Role
    galleries: tuple[str, ...] = ()  # if any are named, only those

    @classmethod
    def local(cls) -> "Caller":
        """Whoever can open the store, or has the cluster's key, can do anything to it."""
        return cls(actor(), Role.ADMIN)

    def may(self, role: Role, gallery: str | None) -> bool:
        """A gallery of None stands for the whole store."""
        reaches = not self.galleries or gallery in self.galleries
        return reaches and _RANKS[self.role] >= _RANKS[role]

    def require(self, role: Role, gallery: str | None) -> None:
        if not self.may(Role.CLERK, gallery):
            raise ForbiddenError(f"this account may use only {', '.join(self.galleries)}")
        if not self.may(role, gallery):
            raise ForbiddenError(f"this takes the role {role}, and the account's is {self.role}")
