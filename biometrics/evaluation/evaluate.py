"""Measures the product on labelled samples, or an outside matcher on its score matrices."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from ..errors import TooLittleDataError
from ..matchers.base import Matcher
from ..samples import Extracted
from .accuracy import Accuracy, summarise
from .bank_study import BankStudy, study_bank
from .index_study import IndexReport, report_index
from .metrics import Rate, percent, rate
from .population import Population
from .score_matrices import matrix_trials
from .trials import run_trials
from .verdict import Setting, index_settings, judge, matrix_settings, search_settings

T = TypeVar("T")


@dataclass(frozen=True)
class Evaluation:
    """Results are by scenario: one modality or score matrix, or all of them fused."""

    verdict: list[str]  # the first line is the headline
    recommended: list[Setting]
    notes: list[str]  # how the input was read, and what it was too little for
    subjects: int
    accuracy: dict[str, Accuracy]
    samples: dict[str, int] = field(default_factory=dict)  # by modality
    matchers: dict[str, str] = field(default_factory=dict)  # by modality
    rejected: Rate | None = None  # of the files
    filter_bank: dict[str, BankStudy] = field(default_factory=dict)
    index: IndexReport | None = None


def evaluate_samples(
    samples: Sequence[Extracted],
    matchers: Mapping[str, Matcher],
    rejected: int = 0,
    size: int | None = None,
) -> Evaluation:
    """`matchers` is by modality. `rejected` counts the files that gave no template.

    `size` is the number of subjects that the user expects, for whom the verdict is then given.
    """
    population = Population(samples, matchers)
    if len(population) < 2:
        raise TooLittleDataError(
            f"an evaluation needs usable samples of at least 2 subjects, and there are "
            f"{len(population)}; give each subject a folder, or an id in a manifest"
        )
    notes = []
    if copies := len(samples) - population.counts.total():
        notes.append(f"{copies:,} samples were left out as copies of the same subject's others.")

    def attempt(part: str, study: Callable[[], T]) -> T | None:
        try:
            return study()
        except TooLittleDataError as error:
            notes.append(f"{part} was not measured: {error}.")
            return None

    accuracy = {name: summarise(trials, size) for name, trials in run_trials(population).items()}
    banks = {
        name: attempt(f"The filter bank on {name}", partial(study_bank, population, modalities))
        for name, modalities in population.scenarios().items()
    }
    index = attempt("The index", partial(report_index, population))
    refusals = rate(rejected, rejected + len(samples))
    verdict = judge(accuracy)
    if rejected:
        verdict.append(
            f"{rejected:,} of {refusals.trials:,} files ({percent(refusals.value)}) were rejected. "
            "These figures leave them out, so add that share to the failures."
        )
    return Evaluation(
        verdict,
        [*search_settings(accuracy), *index_settings(index)],
        notes,
        len(population),
        accuracy,
        dict(population.counts),
        {modality: matcher.stamp for modality, matcher in population.matchers.items()},
        refusals,
        {name: bank for name, bank in banks.items() if bank},
        index,
    )


def evaluate_scores(matrices: Mapping[str, np.ndarray], size: int | None = None) -> Evaluation:
    """Each matrix is (probes, subjects), with the genuine scores on its diagonal."""
    if not matrices:
        raise TooLittleDataError("there is no score matrix; give CSV files, or a folder of them")
    trials, notes = matrix_trials(matrices)
    accuracy = {name: summarise(found, size) for name, found in trials.items()}
    notes.append("The index and the filter bank were not measured: they need the samples.")
    subjects = max(map(len, matrices.values()))
    return Evaluation(judge(accuracy), [*matrix_settings(accuracy)], notes, subjects, accuracy)
