"""Finds a manifest's files among those that were uploaded with it.

A browser sends a file's name alone, or its path from the chosen folder down, while a manifest may
hold a path on someone's own machine. So the two are matched by their ends.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from posixpath import normpath

from ...biometrics.samples import Entry, Rejected
from .entries import Listing, printable
from .reading import folded


def with_uploads(listing: Listing, files: Mapping[str, bytes]) -> Listing:
    """The listing with each entry's bytes. An entry without a file that is surely its own goes."""
    uploads = _Uploads(files)
    found = {path: uploads.like(path) for path in {_plain(one.path) for one in listing.entries}}
    takers = defaultdict(list)
    for path, names in found.items():
        if len(names) == 1:
            takers[names[0]].append(path)

    def with_data(entry: Entry) -> Entry | Rejected:
        path, shown = _plain(entry.path), printable(entry.path)
        if not (names := found[path]):
            return Rejected(shown, entry.subject, "no file of this name was uploaded; add it")
        # `1.png` cannot be both `anna/1.png` and `ben/1.png`.
        if len(names) > 1 or (len(takers[names[0]]) > 1 and _plain(names[0]) != path):
            reason = "several files have this name; upload the whole folder, or rename them"
            return Rejected(shown, entry.subject, reason)
        return replace(entry, path=shown, data=files[names[0]])

    loaded = Listing.of(map(with_data, listing.entries))
    return replace(
        listing, entries=loaded.entries, rejections=listing.rejections + loaded.rejections
    )


class _Uploads:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._whole: defaultdict[str, list[str]] = defaultdict(list)
        self._by_end: defaultdict[str, list[str]] = defaultdict(list)
        for name in files:
            ends = _ends(_plain(name))
            self._whole[ends[0]].append(name)
            for end in ends[1:]:
                self._by_end[end].append(name)

    def like(self, path: str) -> list[str]:
        """The uploads of this path; else those that end with it; else its own longest end."""
        whole, *ends = _ends(path)
        alike = self._whole.get(whole, [])
        exact = [name for name in alike if _plain(name) == path]
        shorter = next((self._whole[end] for end in ends if end in self._whole), [])
        return exact or alike or self._by_end.get(whole) or shorter


def _plain(path: object) -> str:
    return normpath(str(path).replace("\\", "/"))


def _ends(path: str, most: int = 16) -> list[str]:
    """`a/b/c`, `b/c` and `c`, in one letter case."""
    parts = folded(path).rsplit("/", most)
    return ["/".join(parts[start:]) for start in range(len(parts))]
