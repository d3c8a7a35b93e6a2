"""Each answer's reason and each review's next step, in words for any interface. They hold no id."""

from dataclasses import dataclass

from ..answers import Decision, Reason

_COMPARE = "Compare the person with the subject that is named."
_LOOK = "Compare the person with the first candidates."
_REVIEWS = {
    Reason.POSSIBLE_MATCH: ("A subject is alike, but not enough for a match.", _COMPARE),
    Reason.SEVERAL_MATCH: (
        "More than one subject matches.",
        "Compare these subjects, and merge them if they are one person.",
    ),
    Reason.PLACEHOLDER: (
        "This very {trait} picture is enrolled under several ids, so it may be a placeholder.",
        "Capture the person's own {trait}, and replace the picture wherever it is enrolled.",
    ),
    Reason.TRAITS_DISAGREE: (
        "The samples point at different subjects.",
        "Check that all the samples are this person's, and compare them with these subjects.",
    ),
    Reason.CONTRADICTION: (
        "A subject matches, but the {trait} is clearly not the one enrolled for them.",
        "Capture everything again while you watch, as it was at enrollment.",
    ),
    Reason.MIXED_PROBE: (
        "The {trait} samples seem to be of different people.",
        "Try again with the samples of one person only.",
    ),
    Reason.BANK_DISAGREES: ("The filter bank and the matchers do not agree.", _COMPARE),
    Reason.MIRRORED: (
        "The {trait} seems mirrored: a subject matches once it is flipped.",
        "Turn off mirroring in the scanner or camera, and capture the {trait} again.",
    ),
    Reason.RESOLUTION: (
        "A subject matches the {trait} at another resolution, so one of the two was misread.",
        "Give the {trait} again with the scanner's true resolution.",
    ),
    Reason.OTHER_POSITION: (
        "A subject matches the {trait}, but has it enrolled under another position.",
        "Check which hand or finger this is, and correct the label that is wrong.",
    ),
    Reason.OTHER_SLIP: (
        "A subject matches the {trait} once a slip in its capture is undone.",
        "Capture the {trait} again.",
    ),
    Reason.HELD_SAMPLE: (
        "The {trait} matches a sample that is held, as it may have been given the wrong id.",
        "Compare the person with the subject that is named, then confirm or remove that sample.",
    ),
    Reason.DOUBTFUL_SAMPLE: ("The {trait} may have been misread: {doubt}.", "{remedy}."),
    Reason.POOR_SAMPLE: (
        "The {trait} sample is too poor to rule out that this person is enrolled.",
        "Capture the {trait} again, more clearly.",
    ),
    Reason.WEAK_TRAIT: (
        "Nobody stands out, but the {trait} cannot rule out that this person is enrolled.",
        "Capture {other} too.",
    ),
    Reason.MISSING_TRAIT: (
        "{people} could not be compared, having none of these traits.",
        "Capture {other} too: {people_have} no {trait}.",
    ),
    Reason.OTHER_FRAMING: (
        "{people} could not be ruled out, as their {trait} was captured in another way.",
        "{remedy}.",
    ),
    Reason.OUTDATED_TEMPLATES: (
        "{people} could not be compared, as some templates are of an earlier matcher.",
        "Have the gallery's templates made again from its kept images.",
    ),
    Reason.DAMAGED_TEMPLATE: (
        "{people} could not be compared, as a stored template is damaged.",
        "Have the store checked, then restore a backup or enroll those samples again.",
    ),
    Reason.UNCALIBRATED: (
        "The {trait} matcher is not calibrated yet, as too few subjects are enrolled.",
        _LOOK,
    ),
    Reason.SHORTLIST_ONLY: (
        "Nobody on the shortlist is plausible, but the other subjects were not compared.",
        "Search again without a limit on the shortlist.",
    ),
    Reason.LEFT_OUT: (
        "Nobody within the filter matches, but those outside it cannot be ruled out.",
        "Search again without the filter.",
    ),
}
# Where no other trait would help.
_OTHERWISE = {
    Reason.WEAK_TRAIT: _LOOK,
    Reason.MISSING_TRAIT: "Enroll the samples that are missing: {people_have} no {trait}.",
}

# For two subjects who are both enrolled already.
_PAIRS = {
    Reason.MIRRORED: "They match once a sample of one of them is flipped.",
    Reason.RESOLUTION: "They match once a sample of one of them is read at another resolution.",
    Reason.OTHER_POSITION: "They match on samples that are enrolled under different positions.",
    Reason.OTHER_SLIP: "They match once a slip in one of the captures is undone.",
}


@dataclass(frozen=True)
class Facts:
    """What the words of a review are filled in with."""

    trait: str = "sample"  # the probe's, that the review is about
    other: str | None = None  # one that the probe lacks, and that would settle it
    people: int = 0  # who could not be compared
    doubt: str = ""  # what its matcher thinks may be wrong with the sample,
    remedy: str = ""  # and what to do about it


def trait_words(modality: str, position: object) -> str:
    """Such as `face` or `right index finger`."""
    if not isinstance(position, str):
        return modality
    return position.replace("-", " ") + f" {modality}" * ("thumb" not in position)


def word_review(code: Reason, facts: Facts) -> tuple[str, str]:
    """The reason, and the next step."""
    reason, step = _REVIEWS[code]
    if facts.other is None:
        step = _OTHERWISE.get(code, step)
    remedy = facts.remedy.rstrip(".")
    people = "1 person" if facts.people == 1 else f"{facts.people:,} people"
    other = facts.other or ""
    words = {
        "trait": facts.trait,
        "other": f"{'an' if other.startswith(tuple('aeiou')) else 'a'} {other}",
        "people": people,
        "people_have": f"{people} {'has' if facts.people == 1 else 'have'}",
        "doubt": facts.doubt,
        "remedy": remedy[:1].upper() + remedy[1:] or f"Capture the {facts.trait} again",
    }
    return reason.format(**words), step.format(**words)


def word_pair(code: Reason) -> tuple[str, str]:
    """Why two enrolled subjects are listed together, and the next step."""
    if code == Reason.PLACEHOLDER:
        reason = "One picture is enrolled under all of these ids, so it may be a placeholder."
        return reason, "Replace the picture with each person's own."
    return _PAIRS.get(code, "They are alike, but short of a match."), _REVIEWS[
        Reason.SEVERAL_MATCH
    ][1]


def word_settled(decision: Decision, subjects: int, claimed: bool) -> str:
    """`claimed`: the probe was compared with one subject, whom it was said to be."""
    if claimed:
        return f"The samples are {'' if decision == Decision.MATCH else 'not '}this subject's."
    if decision == Decision.MATCH:
        return "One subject matches."
    if subjects:
        return "No subject is alike enough to be this person."
    return "There was nobody to compare with."
