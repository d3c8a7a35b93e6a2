"""The filter bank against its baselines on a user's samples, by the paper's protocol."""

from dataclasses import dataclass

import numpy as np

from ..errors import TooLittleDataError
from ..fusion.filter_bank_training import MIN_CLASSES
from ..fusion.trained_bank import bank_vectors, train_bank
from .baselines import compare_methods
from .metrics import Rate, rate_by_person
from .population import Population

CLASSES = 100  # as in the paper
PROBES_EACH = 10


@dataclass(frozen=True)
class Method:
    rank_one: Rate
    features: int  # for a baseline, the number that did best


@dataclass(frozen=True)
class BankStudy:
    classes: int
    training_samples: int  # of each class
    methods: dict[str, Method]


def study_bank(population: Population, modalities: tuple[str, ...]) -> BankStudy:
    for training in (2, 1):
        classes = population.having(modalities, training + 1)[:CLASSES]
        if len(classes) >= MIN_CLASSES:
            break
    else:
        raise TooLittleDataError(f"it needs {MIN_CLASSES} subjects with 2 samples of each trait")
    known, asked = (
        {population.matchers[m]: population.stack(m, classes, part) for m in modalities}
        for part in (slice(training), slice(training, training + PROBES_EACH))
    )
    trained, _ = train_bank(known)
    vectors = (
        {
            m.modality: (bank_vectors(trained.encoders, m, t), owners)
            for m, (t, owners) in part.items()
        }
        for part in (known, asked)
    )
    methods = {}
    for name, found in compare_methods(trained.bank, modalities, *vectors).items():
        features, correct = max(found.correct.items(), key=lambda item: np.sum(item[1]))
        methods[name] = Method(rate_by_person(correct, found.owners), features)
    return BankStudy(len(classes), training, methods)
