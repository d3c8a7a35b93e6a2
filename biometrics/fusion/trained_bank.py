"""The filter bank as a gallery keeps it: trained on templates, and not only on vectors."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Owners, Rows, Templates
from ..index.encoder import Encoder
from ..index.settings import IndexSettings
from ..matchers.base import Matcher
from .filter_bank import FilterBank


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
    from ..index.training import fit_encoder
    from .filter_bank_training import choose_training_rows, train_filter_bank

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


def bank_vectors(encoders: Mapping[str, Encoder], matcher: Matcher, templates: Templates) -> Floats:
    vectors = matcher.vectors(templates)
    return encoders[matcher.modality].query(matcher, templates) if vectors is None else vectors
