"""Trains a gallery's correlation filter bank."""

from ...biometrics.fusion.trained_bank import train_bank
from ...storage.register import models
from ...storage.register.models import ModelKind
from ..dispatch.work import Work
from ..results import Trained
from .fitted import joint_stamp
from .fitting import begin, describe, draw, until_undisturbed

BANK_SAMPLES = 6000


def train(work: Work) -> Trained:
    def attempt() -> Trained:
        matchers = work.resident.fitted().matchers
        drawn = {matcher: draw(work, matcher, BANK_SAMPLES) for matcher in matchers.values()}
        labelled = {m: (own.templates, own.owners) for m, own in drawn.items() if own.ids}
        bank, members = train_bank(labelled)
        stamp = joint_stamp(matchers[modality] for modality in bank.bank.modalities)
        model = describe(work, ModelKind.FILTER_BANK, "", stamp)
        ids = [id for own in drawn.values() for id in own.ids]
        with work.commit() as db:
            models.make_live(db, begin(db, model, bank.arrays(), ids, members))
        classes = max(filters.shape[1] for filters in bank.bank.filters.values())
        return Trained(list(bank.bank.modalities), classes)

    return until_undisturbed(work, attempt)
