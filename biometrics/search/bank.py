"""The filter bank as a stage of search: `--fusion cfb`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..answers import Decision, Reason
from ..errors import SettingError
from ..fusion.decision import Verdict
from ..fusion.trained_bank import TrainedBank, bank_vectors
from .probes import Trait
from .stages import Evidence


def rank_by_filter_bank(
    trained: TrainedBank | None,
    traits: Sequence[Trait],
    evidence: Evidence,
    verdict: Verdict,
    threshold: float,
) -> tuple[Evidence, Verdict, float]:
    """Rank the finalists by the bank's features. Unless the matchers agree, a person must look.

    Also returns the evidence beyond which the bank's is extrapolated.
    """
    if trained is None:
        raise SettingError("the gallery has no current filter bank", "no_filter_bank")
    probe, candidates = {}, {}
    for modality in trained.bank.modalities:
        if mine := [trait for trait in traits if trait.modality == modality]:
            shelf = mine[0].shelf
            rows = np.unique(np.hstack([shelf.rows(t.position, evidence.subjects) for t in mine]))
            asked = np.concatenate([trait.templates for trait in mine])
            probe[modality] = bank_vectors(trained.encoders, shelf.matcher, asked)
            enrolled = bank_vectors(trained.encoders, shelf.matcher, shelf.templates[rows])
            candidates[modality] = enrolled, shelf.owners[rows]
    if not probe:
        known = ", ".join(trained.bank.modalities)
        raise SettingError(f"the filter bank was trained on {known} only", "no_filter_bank")
    subjects, found = trained.bank.evidence(probe, candidates)

    # A subject who has only traits that the bank lacks keeps the matchers' evidence.
    scores = evidence.fused.copy()
    by_number = np.argsort(evidence.subjects)
    scores[by_number[np.searchsorted(evidence.subjects[by_number], subjects)]] = found
    ranked = evidence.by(scores)
    named = np.flatnonzero(np.isin(ranked.subjects, evidence.subjects[list(verdict.named)]))
    passing = np.flatnonzero(ranked.fused >= threshold).tolist()
    verdict = replace(verdict, named=tuple(named.tolist()))
    if verdict.decision != Decision.REVIEW and passing != named.tolist():
        verdict = Verdict.review(Reason.BANK_DISAGREES, [*passing, *named])
    return ranked, verdict, trained.bank.seen(probe)
