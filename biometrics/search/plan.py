"""Chooses each trait's path from measured costs: equation 1 of Gyaourova and Ross."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..answers import FusionMethod, Mode, SearchOptions
from ..arrays import Rows
from ..errors import SettingError
from ..fusion.forecast import matched_share
from ..index.retrieval import Channel, retrieve
from ..index.settings import Fusion, Measure, Storage
from ..kernels.threads import limit_threads
from .gallery import Costs, Shelf
from .probes import Trait
from .scope import Scope

SMALL = 300  # samples: up to here the full matcher sees everyone, and nothing is measured
NEGLIGIBLE = 0.004  # seconds: a stage this quick is not worth avoiding
PENETRATION = 0.01  # P, the shortlist's share of the gallery when the user names none
MIN_SHORTLIST = 50
THOROUGH = 20_000  # samples: up to here a second look sees everyone, with every trait
SECOND_PENETRATION = 0.1  # past that it takes a shortlist, a long one since it is never widened


@dataclass(frozen=True)
class Plan:
    indexed: tuple[Trait, ...] = ()  # these see only the shortlist
    screened: tuple[Trait, ...] = ()  # these pass through the quick screen
    measure: Measure = Measure.HAMMING
    shortlist: int | None = None
    may_widen: bool = False  # unless the shortlist settles the search, look at everyone

    def describe(self, traits: Sequence[Trait]) -> str:
        def path(trait: Trait) -> str:
            steps = [f"{self.measure} shortlist" if trait in self.indexed else "everyone"]
            steps += ["quick screen"] * (trait in self.screened)
            return f"{trait.name}: {' -> '.join([*steps, 'full matcher'])}"

        return "; ".join(map(path, traits))


def choose_plan(scope: Scope, traits: Sequence[Trait], options: SearchOptions) -> Plan:
    if options.mode == Mode.EXHAUSTIVE:
        return Plan()
    screened = tuple(trait for trait in traits if _screen_pays(trait.shelf))
    if options.needs_index:
        indexed = tuple(traits)
        if missing := [trait.modality for trait in traits if trait.shelf.index is None]:
            raise SettingError(f"there is no {missing[0]} index", "no_index")
    else:
        indexed = tuple(trait for trait in traits if _index_pays(trait.shelf, scope.share))
    shelves = [trait.shelf for trait in traits]
    default = max(MIN_SHORTLIST, options.top, round(PENETRATION * len(scope)))
    return Plan(
        indexed,
        screened,
        fastest_measure(shelves) if options.mode == Mode.AUTO else Measure(options.mode),
        None if options.index_thresholds else options.shortlist or default,
        may_widen=bool(indexed) and not options.limits_shortlist,
    )


def plan_second_look(scope: Scope, trait: Trait, options: SearchOptions) -> Plan:
    """A stranger pays for every second look, so in a large gallery they go through the index."""
    shelf, rows = trait.shelf, len(scope.rows(trait))
    if options.mode == Mode.EXHAUSTIVE or (options.limits_shortlist and shelf.index):
        return choose_plan(scope, [trait], options)
    screened = (trait,) * shelf.matcher.has_screen
    if rows <= THOROUGH or shelf.index is None:
        return Plan((), screened)
    costs, kept = _costs(shelf), max(THOROUGH / 2 / rows, SECOND_PENETRATION)
    if len(shelf) * (costs.scan or 0) >= (1 - kept) * rows * costs.screen:
        return Plan((), screened)
    subjects = round(kept * scope.count(trait.mask))
    return Plan((trait,), screened, fastest_measure([shelf]), max(subjects, MIN_SHORTLIST))


def shortlist_fusion(options: SearchOptions) -> Fusion:
    return Fusion.CONCAT if options.fusion == FusionMethod.CFB else Fusion(options.fusion)


def fastest_measure(shelves: Sequence[Shelf]) -> Measure:
    stored = {shelf.index.encoder.settings.codes for shelf in shelves if shelf.index}
    return Measure.PEARSON if Storage.INT8 in stored else Measure.HAMMING


def _screen_pays(shelf: Shelf) -> bool:
    if len(shelf) <= SMALL or not shelf.matcher.has_screen:
        return False
    return len(shelf) * _costs(shelf).compare > NEGLIGIBLE


def _index_pays(shelf: Shelf, share: float) -> bool:
    """M t_m > n t_m + P M t_m + M t_rho, with the screen as the matcher where there is one.

    Only a match ends at the shortlist. So M t_m is saved for the share of enrolled people who match
    at this size, and strangers pay for both paths, for which the gain must be twofold. A search of
    a `share` of the shelf still scans all of its codes.
    """
    size = round(share * len(shelf))
    if size <= SMALL or shelf.index is None:
        return False
    costs = _costs(shelf)
    assert costs.scan is not None
    direct = size * costs.screen
    references = len(shelf.index.encoder.references)
    through_index = (references + PENETRATION * size) * costs.screen + len(shelf) * costs.scan
    matched = matched_share(shelf.calibration, size, SearchOptions.fpir)
    return direct > NEGLIGIBLE and matched * direct > 2 * through_index


def _costs(shelf: Shelf) -> Costs:
    """Measured on first use, and again when the shelf has doubled."""
    if shelf.costs is None or len(shelf) > 2 * shelf.costs.rows:
        matcher, templates, live = shelf.matcher, shelf.templates, shelf.rows(None)
        probe = templates[live[0]]

        def each(kernel: Callable[..., object], rows: Rows) -> float:
            return _seconds(lambda: kernel(probe, templates, rows)) / len(rows)

        compare = each(matcher.compare, live[: 4 * matcher.grain])
        screen = each(matcher.screen, live[:4096]) if matcher.has_screen else compare
        scan = None
        if shelf.index:
            queries = shelf.index.encoder.query(matcher, probe[np.newaxis])
            channels = [Channel(shelf.index.table, queries, shelf.owners)]
            measure = fastest_measure([shelf])
            scan = _seconds(lambda: retrieve(channels, measure, Fusion.CONCAT, MIN_SHORTLIST))
            scan /= len(shelf)
        shelf.costs = Costs(len(shelf), compare, screen, scan)
    return shelf.costs


def _seconds(call: Callable[[], object]) -> float:
    with limit_threads(1):
        call()  # loads the kernel
        start = time.thread_time()
        call()
        return time.thread_time() - start
