"""Writes biometrics/fusion/priors.json: `python -m benchmarks.fit_priors [MATCHER ...]`.

Run it whenever a default matcher's version changes. It fits on half of the people of the face and
palm sets and on the FVC sets; `benchmarks.decisions` reports on the other half and on CrossMatch.
"""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from idsieve.biometrics.answers import Decision, SearchOptions
from idsieve.biometrics.arrays import Floats, Rows, Template, Templates
from idsieve.biometrics.fusion import calibration as shipping
from idsieve.biometrics.fusion.calibration import FEWEST_COUNTED, PRIORS, UNKNOWN_MATES, Calibration
from idsieve.biometrics.fusion.cohort import Cohort
from idsieve.biometrics.fusion.decision import Crowd, Witness, decide
from idsieve.biometrics.fusion.fitting import even_draw, measure_slack, normalise_pairs
from idsieve.biometrics.fusion.mates import Mates
from idsieve.biometrics.fusion.scores import PER_NAT, to_chance
from idsieve.biometrics.fusion.tail import fit_tail, strictest
from idsieve.biometrics.matchers.base import qualities_of, score_matrix
from idsieve.biometrics.matchers.registry import load_matcher
from idsieve.biometrics.samples import Extracted
from idsieve.biometrics.search.nomination import Nomination
from idsieve.biometrics.search.plan import choose_plan
from idsieve.biometrics.search.probes import group_traits
from idsieve.biometrics.search.scope import Scope
from idsieve.biometrics.search.stages import Evidence, weigh
from tests.support import datasets

from .people import enroll, for_settings, samples_of
from .spoilt import partial_print, spoilt_face, spoilt_palm

LEVELS = np.array([0, 0.1, 0.5, 1.5, *range(3, 60, 3)])
COHORT = 160  # a small one, as its tail is wider than a large one's
NORMALISED_MARGIN = 0.9  # normalised scores are only used once the gallery has refined their tail
KNOTS = 12
TOLERANCES = np.geomspace(0.001, 0.128, 15)
FOLDS = 4
SPOILT = 400  # probes; the sets hold too few poor samples to show how low those score
SPOILT_SHARE = 0.05  # of probes, as which they count


@dataclass(frozen=True, eq=False)
class Recipe:
    matcher: str
    sets: Sequence[str]
    samples: int  # a subject, at most, so that a few much-photographed people don't decide
    impostor_margin: float  # the share of the measured evidence that is granted
    lost: float  # the share of enrolled people's searches that may end in no_match
    cleared: float  # the share of strangers' searches past which no more mates are risked
    padding: int = 0  # synthetic people in the galleries that the tolerance is fitted on
    cohort: bool = False
    two_visits: bool = False  # then only pairs across the visits count as mates
    fewest: int = FEWEST_COUNTED
    spoil: Callable[..., Extracted | None] | None = None  # if the templates tell their quality


# Margins allow for other sensors and people, and `lost` is well inside what the docs promise.
RECIPES = (
    # A gallery of under 5 may be one family. 300 is for each one's nearest of some 2,000 people.
    Recipe(
        "sface",
        ["face/lfw"],
        2,
        0.87,
        lost=0.015,
        cleared=0.9,
        cohort=True,
        fewest=300,
        spoil=spoilt_face,
    ),
    Recipe("dlib-face", ["face/lfw"], 2, 0.87, lost=0.01, cleared=0.95, cohort=True),
    Recipe(
        "minutiae",
        datasets.FVC,
        8,
        0.9,
        lost=0.003,
        cleared=0.99,
        padding=10_000,
        spoil=partial_print,
    ),
    Recipe(
        "competitive-code",
        ["palm/tongji"],
        4,
        0.82,
        0.003,
        0.99,
        two_visits=True,
        spoil=spoilt_palm,
    ),
)


@dataclass(frozen=True)
class Scores:
    """Of one set."""

    mates: Floats
    poorer: Floats  # the quality of each mated pair's poorer sample
    impostors: Floats
    strangers: Floats  # (subjects, subjects), of one sample each
    qualities: Floats
    cohort: Cohort | None


def _rows(name: str, owners: np.ndarray, samples: int) -> Rows:
    """Each fitting subject's first and last samples, which span the visits."""
    subjects = np.unique(owners[for_settings(name, owners)])
    ends = np.r_[: samples // 2, -(samples // 2) : 0]
    each = [np.flatnonzero(owners == subject).take(ends, mode="wrap") for subject in subjects]
    return np.unique(each)


def _scores(recipe: Recipe, name: str, normalised: bool) -> Scores:
    data = datasets.load(name, recipe.matcher)
    rows = _rows(name, data.owners, recipe.samples)
    templates, owners = data.templates[rows], data.owners[rows]
    scores = score_matrix(data.matcher.compare, templates, templates)
    firsts = np.unique(owners, return_index=True)[1]
    cohort = None
    if normalised:
        cohort, scores = normalise_pairs(templates[firsts[-COHORT:]], scores, firsts[-COHORT:])
    same, once = owners[:, None] == owners, np.tri(len(rows), k=-1, dtype=bool)
    mated, qualities = same & once, qualities_of(data.matcher, templates)
    if recipe.two_visits:
        visits = np.array([file.partition("/")[2][0] for file in data.names[rows]])
        mated &= visits[:, None] != visits
    poorer, strangers = np.minimum.outer(qualities, qualities), scores[np.ix_(firsts, firsts)]
    return Scores(scores[mated], poorer[mated], scores[~same & once], strangers, qualities, cohort)


@cache
def _spoilt_pairs(recipe: Recipe) -> list[tuple[Template, Templates]]:
    """Spoilt probes, each with what its person might have enrolled."""
    matcher, random, pairs = load_matcher(recipe.matcher), np.random.default_rng(0), []
    people = [own for name in recipe.sets for own in _people(recipe, name) if len(own) > 1]
    for turn in range(SPOILT if recipe.spoil else 0):
        own = people[turn % len(people)]
        earlier, later = own[: len(own) // 2], own[len(own) // 2 :]
        if probe := recipe.spoil(matcher, later[turn // len(people) % len(later)], random):
            enrolled = matcher.stack([sample.template for sample in earlier[: recipe.samples // 2]])
            pairs.append((matcher.stack([probe.template])[0], enrolled))
    return pairs


def _people(recipe: Recipe, name: str) -> list[list[Extracted]]:
    found = samples_of(name, recipe.matcher)
    return [own for n, own in found.items() if for_settings(name, np.array([n]))[0]]


def fit_mates(evidence: Floats, quality: Floats, shares: Floats) -> Mates:
    """By maximum likelihood, with each pair counted by its share.

    The scale and shape follow powers of the quality.
    Evidence above the median only counts as such, so that the low end is what is fitted. One mate
    of middling quality is added who fails, since some always do. No pair is trusted more than the
    best quarter begins to be.
    """
    usual = shares == 1
    middle, top = float(np.median(evidence[usual])), float(np.quantile(quality[usual], 0.75))
    evidence, shares = np.append(evidence, 3), np.append(shares, 1)
    quality = np.append(quality, np.median(quality[usual]))

    def curves(weights: np.ndarray, quality: np.ndarray) -> tuple[np.ndarray, ...]:
        level = np.log(np.clip(quality / top, 0.01, 1))
        scale, shape, failures = (weights[n] + weights[n + 1] * level for n in (0, 2, 4))
        return np.exp(scale), np.maximum(np.exp(shape), 1), expit(failures)

    def misfit(weights: np.ndarray) -> float:
        scale, shape, failures = curves(weights, quality)
        reach = np.clip(evidence, 1e-3, middle) / scale
        above = (1 - failures) * np.exp(-(reach**shape))
        at = failures * to_chance(evidence) / PER_NAT + above * shape / scale * reach ** (shape - 1)
        likelihood = np.where(evidence > middle, above, at)
        return -shares @ np.log(likelihood + 1e-300) + 0.1 * np.square(weights[1::2]).sum()

    # Poorer samples never score higher, more steadily or fail less.
    free, start = (None, None), [np.log(middle), 0.5, 1, 0.1, -5, -0.1]
    bounds = [free, (0, 4), (0, 2), (0, 2), free, (-8, 0)]
    weights = minimize(misfit, start, bounds=bounds).x
    knots = top * np.linspace(0.01**0.5, 1, KNOTS) ** 2 if np.ptp(quality) else np.ones(1)
    return Mates(np.array([knots, *curves(weights, knots)]))


def _fit(recipe: Recipe, normalised: bool) -> Calibration:
    """The tail is, at every level, that of the set whose impostors score highest."""
    sets = [_scores(recipe, name, normalised) for name in recipe.sets]
    tail = strictest([fit_tail(scores.impostors) for scores in sets])
    levels = LEVELS[tail.seen >= LEVELS]
    margin = NORMALISED_MARGIN if normalised else recipe.impostor_margin
    tail = replace(tail, scores=tail.score_at(levels), levels=levels * margin)
    evidence = [tail.evidence(scores.mates) for scores in sets]
    poorer, plain = [scores.poorer for scores in sets], sum(map(len, evidence))
    matcher, bare = (
        load_matcher(recipe.matcher),
        Calibration(tail, UNKNOWN_MATES, cohort=sets[0].cohort),
    )
    for probe, enrolled in _spoilt_pairs(recipe):
        rows = np.arange(len(enrolled))
        raw = matcher.compare(probe, enrolled, rows)
        evidence.append(bare.evidence(matcher, probe, enrolled, rows, raw))
        poorer.append(np.minimum(matcher.qualities(enrolled), matcher.qualities(probe[None])))
    shares = np.ones(sum(map(len, evidence)))
    shares[plain:] = SPOILT_SHARE * plain / max(len(shares) - plain, 1)
    return Calibration(
        tail,
        fit_mates(np.concatenate(evidence), np.concatenate(poorer), shares),
        qualities=even_draw(np.concatenate([scores.qualities for scores in sets])),
        slack=float(np.median([measure_slack(tail, scores.strangers) for scores in sets])),
        fewest=recipe.fewest,
    )


def _searches(recipe: Recipe) -> Iterator[tuple[bool, Evidence, Witness, Crowd]]:
    """Whether each probe's person is enrolled, and what its search has to decide on."""
    matcher, options = load_matcher(recipe.matcher), SearchOptions()
    padding = matcher.generate(recipe.padding, 1) if recipe.padding else None
    calibration = None
    for name in recipe.sets:
        people = _people(recipe, name)
        for fold in range(FOLDS):
            inside = [n for n in range(len(people)) if n // 2 % FOLDS != fold]
            taken = 0 if recipe.two_visits else fold
            first = {n: people[n][taken % len(people[n])] for n in inside}
            gallery = enroll(
                [matcher], [[sample] for sample in first.values()], padding, calibration
            )
            calibration = gallery.shelves[matcher.modality].calibration if recipe.padding else None
            scope = Scope(gallery)
            for number, own in enumerate(people):
                own = own[len(own) // 2 * recipe.two_visits :][: recipe.samples]
                for sample in (one for one in own if one is not first.get(number)):
                    traits, run = group_traits(gallery, [sample]), Nomination(scope, options)
                    run.follow(choose_plan(scope, traits, options), traits)
                    witness = traits[0].witness
                    crowd = Crowd.of(len(scope), options.fpir, [witness])
                    yield number in first, weigh(traits, run.finalists), witness, crowd


def fit_tolerance(recipe: Recipe) -> float:
    """The smallest that clears enough strangers, or else the largest that loses few mates."""
    searches = list(_searches(recipe))
    enrolled, chosen = np.array([search[0] for search in searches]), TOLERANCES[0]

    def ruled_out(evidence: Evidence, witness: Witness, crowd: Crowd) -> bool:
        witness = replace(witness, calibration=replace(witness.calibration, tolerance=tolerance))
        verdict = decide(evidence.by_trait, evidence.qualities, [witness], crowd)
        return verdict.decision == Decision.NO_MATCH

    fewest_failures = searches[0][2].calibration.mates.table[-1].min()
    for tolerance in TOLERANCES[fewest_failures < TOLERANCES]:  # a smaller one clears nobody
        out = np.array([ruled_out(*search[1:]) for search in searches])
        lost, cleared = out[enrolled].mean(), out[~enrolled].mean()
        print(f"{recipe.matcher}: at {tolerance:.4f}, {lost:.2%} lost and {cleared:.1%} cleared")
        if lost > recipe.lost:
            break
        chosen = tolerance
        if cleared >= recipe.cleared:
            break
    return float(chosen)


def _write(stamp: str, kinds: dict[str, Calibration]) -> None:
    priors = json.loads(PRIORS.read_text())
    priors[stamp] = {
        kind: {name: np.round(a.astype(float), 5).tolist() for name, a in fitted.arrays().items()}
        for kind, fitted in kinds.items()
    }
    lines = (f"{json.dumps(stamp)}: {json.dumps(entry)}" for stamp, entry in priors.items())
    PRIORS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    shipping._priors.cache_clear()


def main(names: list[str]) -> None:
    for recipe in (recipe for recipe in RECIPES if recipe.matcher in names or not names):
        stamp = load_matcher(recipe.matcher).stamp
        kinds = ["raw", "normalised"] if recipe.cohort else ["raw"]
        fitted = {kind: _fit(recipe, kind == "normalised") for kind in kinds}
        _write(stamp, fitted)  # the galleries that the tolerance is fitted on start from these
        tolerance = fit_tolerance(recipe)
        _write(stamp, {kind: replace(it, tolerance=tolerance) for kind, it in fitted.items()})


if __name__ == "__main__":
    main(sys.argv[1:])
