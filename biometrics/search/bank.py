"""The filter bank as a stage of search: `--fusion cfb`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..answers import Decision
from ..errors import SettingError
from ..fusion.decision import Verdict
from ..fusion.trained_bank import TrainedBank, bank_vectors
from .probes import Trait
from .stages import Evidence


def rank_by_filter_bank(
    trained: TrainedBank | None, traits: Sequence[Trait], evidence: Evidence, verdict: Verdict
) -> tuple[Evidence, Verdict]:
    """Rank the finalists by the bank's features. Unless the matchers agree, a person must look."""
    if trained is None:
        raise SettingError("the gallery has no current filter bank; run `idsieve train`")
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
        raise SettingError(f"the filter bank was trained on {known} only; run `idsieve train`")
    subjects, found = trained.bank.evidence(probe, candidates)

    # A subject who has only traits that the bank lacks keeps the matchers' evidence.
    scores = evidence.fused.copy()
    by_number = np.argsort(evidence.subjects)
    scores[by_number[np.searchsorted(evidence.subjects[by_number], subjects)]] = found
    order = np.argsort(-scores, kind="stable")
    ranked = Evidence(
        evidence.names, evidence.subjects[order], evidence.by_trait[:, order], scores[order]
    )
    passing = np.flatnonzero(scores >= verdict.threshold).tolist()
    agreed = {Decision.MATCH: passing == [0], Decision.NO_MATCH: not passing}
    if not agreed.get(verdict.decision, True):
        reason = "The filter bank and the matchers do not agree."
        verdict = replace(verdict, decision=Decision.REVIEW, reason=reason)
    return ranked, replace(verdict, extrapolated=verdict.threshold > trained.bank.seen(probe))
