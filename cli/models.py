"""The commands that fit or measure: index build, train, calibrate, evaluate and the like."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..biometrics.errors import SettingError
from ..biometrics.index.settings import IndexSettings, Rule, Storage, Transform
from ..workers.admin.score_matrices import evaluate_matrices, find_matrices
from ..workers.requests import BuildIndex, Calibrate, Evaluate, Reextract, Train
from ..workers.results import Evaluated
from ..workers.sources import list_source
from . import options as opt
from .outcomes import show
from .session import Exit, Session, command, group
from .terminal import table, warn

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


@command(app, "idsieve reextract --matcher sface")
def reextract(
    session: Session,
    matcher: Annotated[
        str | None,
        typer.Option(metavar="SPEC", help="Move to this matcher. The old one answers until then."),
    ] = None,
    detach: opt.Detach = False,
) -> Exit:
    """Make new templates from the kept images, to change a matcher or after it has changed."""
    return show(session.run(Reextract(matcher), detach=detach), session)


@command(app, "idsieve calibrate photos --modality face")
def calibrate(
    session: Session,
    source: Annotated[
        Path, typer.Argument(help="Labelled samples: two or more each of 30 people or more.")
    ],
    modality: opt.Modality = None,
    dpi: opt.Dpi = None,
    detach: opt.Detach = False,
) -> Exit:
    """Learn the scores of your own matcher from labelled samples. Nobody is enrolled."""
    listing = list_source(source, modality, dpi)
    return show(session.run(Calibrate(), listing, detach=detach), session)


@command(app, "idsieve models --fetch --into /media/stick/models", "models")
def model_files(
    session: Session,
    fetch: Annotated[
        bool, typer.Option("--fetch", help="Download those that are missing.")
    ] = False,
    into: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Fetch, and copy them here for an offline machine."),
    ] = None,
) -> Exit:
    """List the model files, with their licences and whether this machine has them."""
    from ..workers.admin.model_stock import Presence, fetch_models, list_models

    stock = fetch_models(into) if fetch or into else list_models()
    rows = [(one.name, one.use, one.maker, one.licence, one.state) for one in stock]
    session.show({"models": stock}, *table(("file", "use", "maker", "licence", "state"), rows))
    damaged = [
        f"{one.path} is damaged; delete it" for one in stock if one.state == Presence.DAMAGED
    ]
    errors = [one.error for one in stock if one.error] or damaged
    warn(*(f"error: {error}" for error in errors))
    if into and not errors:
        warn(f"On the offline machine, set IDSIEVE_MODELS to its copy of {into}.")
    return Exit.FAILED if errors else Exit.DONE


@command(app, "idsieve evaluate photos --modality face --size 20000 --report evaluation")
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
    size: Annotated[
        int | None,
        typer.Option(metavar="N", help="Give the verdict for a gallery of N subjects."),
    ] = None,
    detach: opt.Detach = False,
) -> Exit:
    """Measure accuracy on labelled data, and recommend settings. No gallery is changed."""
    request = Evaluate(matcher or [], size)
    if matrices := find_matrices(sources):
        result = evaluate_matrices(matrices, size)
    elif len(sources) > 1:
        raise SettingError("give one folder or manifest of samples, or several score matrices")
    elif report and detach:
        raise SettingError("leave --report out, and give it to `idsieve job wait` instead")
    else:
        listing = list_source(sources[0], modality, dpi)
        result = session.run(request, listing, detach=detach)
    write_evaluation(result, report)
    return show(result, session)


def write_evaluation(result: Evaluated, folder: Path | None) -> None:
    if folder:
        from ..workers.admin.exports import write_private

        write_private(folder / "evaluation.json", json.dumps(result.summary, indent=1))
        warn(f"Wrote {write_private(folder / 'evaluation.html', result.page)}")
