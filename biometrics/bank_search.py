"""The filter bank as a stage of search: `--fusion cfb`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .answers import Decision
from .arrays import Floats, Owners, Rows, Templates
from .errors import SettingError
from .fusion.decision import Verdict
from .fusion.filter_bank import FilterBank
from .index.encoder import Encoder
from .index.settings import IndexSettings
from .matchers.base import Matcher
from .probes import Trait
from .stages import Evidence


@dataclass(frozen=True, eq=False)
class TrainedBank:
    """A filter bank, with its own index encoder for each matcher that offers no vectors."""

    bank: FilterBank
    encoders: Mapping[str, Encoder]

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = self.bank.arrays()
        for modality, encoder in self.encoders.items():
            arrays |= {f"encoder:{modality}:{name}": a for name, a in encoder.arrays().items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "TrainedBank":
        parts: dict[str, dict[str, np.ndarray]] = {}
        for key in filter(lambda key: key.startswith("encoder:"), arrays):
            _, modality, name = key.split(":")
            parts.setdefault(modality, {})[name] = arrays[key]
        encoders = {modality: Encoder.from_arrays(part) for modality, part in parts.items()}
        return cls(FilterBank.from_arrays(arrays), encoders)


def train_bank(samples: Mapping[Matcher, tuple[Templates, Owners]]) -> tuple[TrainedBank, Rows]:
    """The bank, and the subjects whose samples went into it."""
    from .fusion.filter_bank_training import choose_training_rows, train_filter_bank
    from .index.training import fit_encoder

    chosen = choose_training_rows({m.modality: owners for m, (_, owners) in samples.items()})
    encoders, vectors, members = {}, {}, []
    for matcher in (matcher for matcher in samples if matcher.modality in chosen):
        rows = chosen[matcher.modality]
        templates, owners = samples[matcher][0][rows], samples[matcher][1][rows]
        if matcher.vectors(templates[:1]) is None:
            encoder, held = fit_encoder(matcher, IndexSettings(), templates, owners)
            encoders[matcher.modality] = encoder
            members.append(owners[held])
        vectors[matcher.modality] = bank_vectors(encoders, matcher, templates), owners
    bank, classes = train_filter_bank(vectors)
    return TrainedBank(bank, encoders), np.unique(np.concatenate([classes, *members]))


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


def bank_vectors(encoders: Mapping[str, Encoder], matcher: Matcher, templates: Templates) -> Floats:
    vectors = matcher.vectors(templates)
    return encoders[matcher.modality].query(matcher, templates) if vectors is None else vectors
