"""The commands that fit or measure: index build, train, reextract and evaluate."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..biometrics.errors import SettingError
from ..biometrics.index.settings import IndexSettings, Rule, Storage, Transform
from ..workers.admin.score_matrices import evaluate_matrices, find_matrices
from ..workers.requests import BuildIndex, Evaluate, Reextract, Train
from ..workers.results import Evaluated
from ..workers.sources import list_source
from . import options as opt
from .outcomes import show
from .session import Exit, Session, command, group
from .terminal import warn

app = group("")
index_app = group("Build the index that makes a large gallery quick to search.")

_DEFAULTS = IndexSettings()


@command(index_app, "idsieve index build --size 256 --codes binary")
def build(
    session: Session,
    references: Annotated[
        Path | None,
        typer.Option(metavar="SOURCE", help="Take references from here, not from the gallery."),
    ] = None,
    modality: opt.Modality = None,
    dpi: opt.Dpi = None,
    size: Annotated[int, typer.Option(metavar="N", help="References a modality.")] = _DEFAULTS.size,
    rule: Annotated[Rule, typer.Option(help="How references are chosen.")] = _DEFAULTS.rule,
    codes: Annotated[Storage, typer.Option(help="What is stored.")] = _DEFAULTS.codes,
    transform: Annotated[
        Transform, typer.Option(help="What is done to the scores; raw is the paper's form.")
    ] = _DEFAULTS.transform,
    depth: Annotated[
        int, typer.Option(metavar="N", help="Bits kept of each int8 value.")
    ] = _DEFAULTS.depth,
    bits: Annotated[
        int, typer.Option(metavar="N", help="A binary code's length.")
    ] = _DEFAULTS.bits,
    detach: opt.Detach = False,
) -> Exit:
    """Build a new index beside the live one, and swap it in."""
    settings = IndexSettings(size, rule, codes, transform, depth, bits)
    if references and rule == Rule.SYNTHETIC:
        raise SettingError("synthetic references are generated; leave --references out")
    if references and references.is_dir() and not modality:
        with session.client() as client:
            enrolled = [one.modality for one in client.status().modalities]
        modality = enrolled[0] if len(enrolled) == 1 else None
    pool = list_source(references, modality, dpi) if references else None
    return show(session.run(BuildIndex(settings), pool, detach=detach), session)


@command(app, "idsieve train")
def train(session: Session, detach: opt.Detach = False) -> Exit:
    """Fit the correlation filter bank, for `search --fusion cfb`."""
    return show(session.run(Train(), detach=detach), session)


@command(app, "idsieve reextract")
def reextract(session: Session, detach: opt.Detach = False) -> Exit:
    """Make new templates from the kept images, after a matcher changes."""
    return show(session.run(Reextract(), detach=detach), session)


@command(app, "idsieve evaluate photos --modality face --report evaluation")
def evaluate(
    session: Session,
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="SOURCE...", help="Labelled samples, or score matrices as CSV."),
    ],
    report: opt.Report = None,
    modality: opt.Modality = None,
    dpi: opt.Dpi = None,
    matcher: Annotated[
        list[str] | None,
        typer.Option(metavar="SPEC", help="A matcher in place of the gallery's. Repeats."),
    ] = None,
    detach: opt.Detach = False,
) -> Exit:
    """Measure accuracy on labelled data, and recommend settings. No gallery is changed."""
    if matrices := find_matrices(sources):
        result = evaluate_matrices(matrices)
    elif len(sources) > 1:
        raise SettingError("give one folder or manifest of samples, or several score matrices")
    elif report and detach:
        raise SettingError("leave --report out, and give it to `idsieve job wait` instead")
    else:
        listing = list_source(sources[0], modality, dpi)
        result = session.run(Evaluate(matcher or []), listing, detach=detach)
    write_evaluation(result, report)
    return show(result, session)


def write_evaluation(result: Evaluated, folder: Path | None) -> None:
    if folder:
        from ..workers.admin.exports import write_private

        write_private(folder / "evaluation.json", json.dumps(result.summary, indent=1))
        warn(f"Wrote {write_private(folder / 'evaluation.html', result.page)}")
