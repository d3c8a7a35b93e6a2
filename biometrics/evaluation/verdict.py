"""What the figures mean for someone who keeps a register, and which settings follow from them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import floor, log10

from ..answers import SearchOptions
from ..index.settings import IndexSettings
from .accuracy import STRICT_FMR, Accuracy, OpenSet
from .decisions import TOLERANCE, Finding
from .groups import compare_groups, describe_groups
from .index_study import IndexReport, Retrieval
from .metrics import percent, searches_to_show, with_interval

FEWEST_PEOPLE = 30  # below this, nothing is called good
GOOD = 0.95  # of returning people named without review
USABLE = 0.8  # of returning people at the top of the candidates
MAX_LOST = 0.03
RARELY_LOST = 0.01
BUSY = 0.1  # of strangers sent to review
FEWEST_PROBES = 100  # to advise against a default of the index
BEST = "no other choice did clearly better for returning people"


@dataclass(frozen=True)
class Setting:
    name: str
    value: str
    reason: str

    def __str__(self) -> str:
        return f"{self.name} {self.value}: {self.reason}"


def best_scenario(accuracy: Mapping[str, Accuracy]) -> str:
    """The one that names most returning people. Fusion comes last, and wins a near tie."""
    measured = {name: result for name, result in accuracy.items() if result.cmc}
    rates = {name: r.expected.named for name, r in measured.items() if r.expected}
    rates = rates or {name: result.cmc[0].y for name, result in measured.items()}
    last = list(accuracy)[-1]
    best = max(rates, key=lambda name: rates[name].low, default=last)
    return last if last in rates and rates[last].high >= rates[best].low else best


def judge(accuracy: Mapping[str, Accuracy]) -> list[str]:
    best = best_scenario(accuracy)
    lines = [_headline(best, accuracy[best])]
    for name, result in accuracy.items():
        found = *_outcomes(result), *_forecast(result), *_warnings(result), *compare_groups(result)
        lines += [f"{name}: {line}" for line in found]
    lines += [f"{best}, {line}" for line in describe_groups(accuracy[best])]
    lines += [f"Too few data to show {what}." for what in _not_shown(accuracy[best])]
    measured = (
        f"This holds for a gallery of {accuracy[best].gallery_size:,} and samples like these."
    )
    if accuracy[best].forecast:
        return [*lines, f"{measured} The figures for another size are estimates."]
    return [*lines, f"{measured} A larger one sends more to review: give its size for an estimate."]


def search_settings(accuracy: Mapping[str, Accuracy]) -> Iterator[Setting]:
    best = best_scenario(accuracy)
    if len(accuracy) > 1 and accuracy[best].cmc:
        yield Setting("capture", best, BEST)
    fpir, open_set = SearchOptions().fpir, accuracy[best].open_set
    if broken := [r for r in open_set.risks if r.finding == Finding.BROKEN] if open_set else []:
        excess = max(risk.observed.high / risk.fpir for risk in broken)
        reason = f"strangers were named up to {excess:.0f} times as often as promised"
        yield Setting("--fpir", f"{10.0 ** floor(log10(fpir / excess)):g}", reason)
        return
    reason = "the default; nothing here speaks against it"
    if open_set and open_set.named.trials and open_set.named.value < GOOD:
        *_, looser, strict = open_set.risks
        reason = (
            f"the default, at which {percent(strict.missed.value)} of returning people are not "
            f"named; {looser.fpir:g} would make that {percent(looser.missed.value)}, but may name "
            f"1 stranger in {1 / looser.fpir:.0f}"
        )
    yield Setting("--fpir", f"{fpir:g}", reason)


def index_settings(index: IndexReport | None) -> Iterator[Setting]:
    yield Setting("--mode", "auto", "it looks at everyone unless a shortlist settles the search")
    if index is None:
        return
    if fusions := index.by_fusion:
        default = SearchOptions().fusion
        yield _shortest("--fusion", default, [(fusions[default], fusions)])
    rules = [(index.by_modality[modality], study) for modality, study in index.by_rule.items()]
    yield _shortest("index build --rule", IndexSettings().rule, rules)


def _shortest(
    name: str, default: str, studies: list[tuple[Retrieval, dict[str, Retrieval]]]
) -> Setting:
    """The default, unless a choice halves the default's penetration at 95% hits in each study."""
    for choice in studies[0][1]:
        if all(
            choice in choices
            and usual.hit_rates[0].y.trials >= FEWEST_PROBES
            and choices[choice].needs[0].penetration <= usual.needs[0].penetration / 2
            for usual, choices in studies
        ):
            return Setting(name, choice, "its shortlists were at most half as long as by default")
    return Setting(name, str(default), "the default; no other was shown to halve the shortlist")


def matrix_settings(accuracy: Mapping[str, Accuracy]) -> Iterator[Setting]:
    if len(accuracy) > 1:
        yield Setting("use", best_scenario(accuracy), BEST)
    for name, result in accuracy.items():
        if (found := result.verification) and found.unit == "score":
            reason = (
                f"one to one, at most {percent(STRICT_FMR)} of these impostors reach it, and "
                f"{percent(found.rejected.value)} of genuine scores do not"
            )
            yield Setting(f"threshold for {name}", f"{found.threshold:g}", reason)


def _headline(name: str, result: Accuracy) -> str:
    open_set = result.open_set
    if not result.cmc:
        return "No verdict: nobody could be searched for. Give each subject at least two samples."
    if result.cmc[0].y.high < USABLE:
        return f"Not reliable: even with {name}, the right person too often does not come first."
    if open_set and _unsafe(open_set):
        return f"Not safe as it is set: {name} gave too many wrong answers. Have each one reviewed."
    if not open_set or result.people < FEWEST_PEOPLE:
        return f"Too few people for a firm verdict: give at least {FEWEST_PEOPLE}, or better 300."
    expected, forecast = result.forecast or open_set, result.forecast
    among = f" among {forecast.size:,}" if forecast else ""
    if expected.lost.low > MAX_LOST:
        return f"Not safe as it is set: with {name}{among}, too many enrolled people are not found."
    if expected.named.value >= GOOD:
        good = f"Good: with {name}{among}, nearly all returning people are named without review"
        reviewed = expected.strangers_reviewed.value
        but = f", but {percent(reviewed)} of new people go to review" if reviewed > BUSY else ""
        return f"{good}{but}."
    return f"Usable with a reviewer: with {name}{among}, many searches need a person to look."


def _unsafe(open_set: OpenSet) -> bool:
    broken = any(risk.finding == Finding.BROKEN for risk in open_set.risks)
    return broken or open_set.lost.low > MAX_LOST or open_set.misnamed.low > SearchOptions().fpir


def _outcomes(result: Accuracy) -> Iterator[str]:
    if not result.cmc:
        yield "no enrolled subject has a second sample, so recognition was not measured."
    elif not (found := result.open_set):
        first = result.cmc[0].y
        yield f"the right person came first in {percent(first.value)} of {first.trials:,} searches."
    else:
        yield (
            f"of {found.named.trials:,} searches for enrolled people, {percent(found.named.value)} "
            f"named them, {percent(found.reviewed.value)} went to review, {found.lost.count:,} "
            f"found nobody and {found.misnamed.count:,} named someone else. Of "
            f"{found.strangers_named.trials:,} for strangers, {found.strangers_named.count:,} "
            f"named someone and {percent(found.strangers_reviewed.value)} went to review."
        )


def _forecast(result: Accuracy) -> Iterator[str]:
    if found := result.forecast:
        yield (
            f"among {found.size:,}, expect {with_interval(found.named)} of enrolled people to be "
            f"named and {with_interval(found.lost)} not to be found, and "
            f"{with_interval(found.strangers_reviewed)} of strangers to go to review."
        )


def _not_shown(result: Accuracy) -> Iterator[str]:
    if not (found := result.open_set):
        yield "any decision: the matcher could not be calibrated, or nobody played a stranger"
        return
    strict = found.risks[-1]
    if strict.finding == Finding.NOT_SHOWN:
        yield (
            f"that only {percent(strict.fpir)} of strangers are named: {strict.observed.trials:,} "
            f"searches allow for up to {percent(strict.observed.high)}, and it takes at least "
            f"{searches_to_show(TOLERANCE * strict.fpir):,}"
        )
    if found.lost.trials and found.lost.low <= RARELY_LOST < found.lost.high:
        yield (
            f"that under {percent(RARELY_LOST)} of enrolled people are not found: "
            f"{found.lost.trials:,} searches allow for up to {percent(found.lost.high)}"
        )
    if result.forecast and result.forecast.size > result.gallery_size:
        yield (
            f"how often a stranger is named among {result.forecast.size:,}: look-alikes and "
            f"relatives may be too rare to turn up among {result.people:,} people"
        )


def _warnings(result: Accuracy) -> Iterator[str]:
    for risk in result.open_set.risks if result.open_set else ():
        if risk.finding == Finding.BROKEN:
            yield (
                f"at a promised {percent(risk.fpir)}, {percent(risk.observed.value)} of strangers "
                "were named. Check whether one person appears under two ids."
            )
