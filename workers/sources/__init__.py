"""Folders, manifests and single files, to samples. Light to import: clients use it."""

from ...biometrics.samples import Entry
from .entries import Listing, SourceError, subject_id
from .fields import field_name, field_value
from .listing import entry_from_option, list_source, list_upload
from .reading import read_entry

__all__ = [
    "Entry",
    "Listing",
    "SourceError",
    "entry_from_option",
    "field_name",
    "field_value",
    "list_source",
    "list_upload",
    "read_entry",
    "subject_id",
]
