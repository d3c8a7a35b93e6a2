"""Files for people: one subject's data, and the pages for whoever reviews. All are private."""

import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ...biometrics.answers import Decision
from ...biometrics.captures import split
from ...biometrics.evaluation.review import Case, Panel, Picture, review_page
from ...biometrics.formats.signatures import is_record
from ...biometrics.matchers.registry import load_matcher
from ...storage.database import make_private_folder
from ...storage.errors import NotFoundError
from ...storage.register import samples
from ..errors import JobError
from ..register import Register
from ..results import Deduplicated, Found, Group
from ..sources import Entry, Listing, read_entry

MAX_CASES = 500  # on one page; those that need review come first
MAX_PICTURES = 12  # of one person
_DECISION_ORDER = [Decision.REVIEW, Decision.MATCH, Decision.NO_MATCH]


def write_private(path: Path, data: bytes | str) -> Path:
    make_private_folder(path.parent)
    path.touch(0o600)
    path.chmod(0o600)
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def export_subject(register: Register, name: str, folder: Path | None = None) -> list[Path]:
    """Write all that the store holds on a subject: records, images and templates."""
    folder = folder or Path("export-" + re.sub(r"[^\w-]", "_", name)[:60])
    if folder.exists() and any(folder.iterdir()):
        raise JobError(f"{folder} is not empty; name a new folder")
    files = subject_files(register, name, folder)
    return [write_private(folder / name, data) for name, data in files.items()]


def subject_archive(register: Register, name: str) -> bytes:
    """The same files as one zip file, which never touches the disk."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        for file, data in subject_files(register, name).items():
            zipped.writestr(file, data)
    return archive.getvalue()


def subject_files(register: Register, name: str, place: Path | None = None) -> dict[str, bytes]:
    register.record("export", name, place=place)
    subject = register.subject(name)
    # Who else the subject was compared with is those people's data.
    record = msgspec.to_builtins(subject) | {"events": register.events(-1, name)}
    del record["distinct"], record["cases"]
    files = {"subject.json": msgspec.json.format(msgspec.json.encode(record))}
    specs = next(one.matchers for one in register.galleries() if one.gallery == register.gallery)
    for sample in subject.samples:
        stem = "-".join(filter(None, (str(sample.sample), sample.modality, sample.position)))
        if image := samples.crop(register.store.db, sample.sample):
            files[f"{stem}-kept{suffix_of(image)}"] = image
        if template := samples.template(register.store.db, sample.sample):
            files[f"{stem}.template"] = template
            matcher = load_matcher(specs[sample.modality])
            current = matcher.stamp == sample.matcher
            if current and (standard := matcher.export(matcher.stack([template])[0])):
                files[f"{stem}.{standard[0].lstrip('.')}"] = standard[1]
    return files


def suffix_of(data: bytes) -> str:
    from PIL import Image, UnidentifiedImageError

    try:
        return ".fmr" if is_record(data) else f".{Image.open(io.BytesIO(data)).format}".lower()
    except UnidentifiedImageError:  # a user's matcher may keep anything
        return ".bin"


def search_report(
    register: Register, found: Sequence[Found], listing: Listing, folder: Path
) -> Path:
    """Probes are not kept, so their pictures come from the user's own files."""
    shown = sorted(found, key=lambda one: _DECISION_ORDER.index(one.decision))[:MAX_CASES]
    probes: dict[str, list[Picture]] = {one.probe: [] for one in shown}
    for entry in listing.entries:
        if entry.subject in probes and len(probes[entry.subject]) < MAX_PICTURES:
            read = read_entry(entry)
            probes[entry.subject] += [
                Picture(part.modality or "", part.position, part.data)
                for part in (split(read) if isinstance(read, Entry) else [])
                if isinstance(part, Entry)
            ]
    cases = [
        Case(
            f"{one.probe}: {one.decision}",
            f"{one.reason} {one.next_step or ''} A match needs a score of {one.threshold:.0f}.",
            [
                Panel("Probe", one.probe, probes[one.probe]),
                *(_panel(register, c.subject, f"score {c.score:.0f}") for c in one.candidates),
            ],
        )
        for one in shown
    ]
    return write_private(folder / "search.html", _page("Search", cases, len(found)))


def dedup_report(register: Register, result: Deduplicated, folder: Path) -> Path:
    groups = result.groups + [Group([one.subject, one.other], [one]) for one in result.possible]
    cases = [
        Case(
            ", ".join(group.subjects),
            "; ".join(
                f"{pair.subject} and {pair.other}: score {pair.score:.0f}" for pair in group.pairs
            ),
            [_panel(register, subject, "") for subject in group.subjects],
        )
        for group in groups[:MAX_CASES]
    ]
    return write_private(folder / "dedup.html", _page("Likely duplicates", cases, len(groups)))


def _page(title: str, cases: list[Case], total: int) -> str:
    return review_page(title if total == len(cases) else f"{title}: {len(cases)} of {total}", cases)


def _panel(register: Register, name: str, note: str) -> Panel:
    try:
        own = [sample for sample in register.subject(name).samples if not sample.held]
    except NotFoundError:
        return Panel(name, "deleted since", [])
    register.record("report", name)
    pictures = [
        Picture(s.modality, s.position, samples.crop(register.store.db, s.sample))
        for s in own[:MAX_PICTURES]
    ]
    return Panel(name, note, pictures)
