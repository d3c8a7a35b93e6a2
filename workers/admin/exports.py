"""One subject's data, as files that are private."""

import io
import re
import zipfile
from pathlib import Path

import msgspec

from ...biometrics.formats.signatures import is_record
from ...biometrics.matchers.registry import load_matcher
from ...storage.database import make_private_folder
from ...storage.register import samples
from ..errors import JobError
from ..register import Register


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
