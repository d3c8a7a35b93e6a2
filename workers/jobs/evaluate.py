"""Measures accuracy on labelled samples. No gallery is read or changed."""

import json

from ...biometrics.evaluation.evaluate import Evaluation, evaluate_samples
from ...biometrics.evaluation.population import LabelledSample
from ...biometrics.evaluation.report import to_html, to_json
from ...biometrics.matchers.registry import load_matcher
from ..requests import Evaluate
from ..results import Evaluated, Rejected
from ..work import Work


def run(work: Work, request: Evaluate) -> None:
    labelled, rejected = [], []
    for item in work.all_items():
        if item.subject is None or item.error:
            rejected.append(item.rejection)
        else:
            about = item.subject, item.modality, item.position, item.group
            labelled.append(LabelledSample(*about, item.template))
    specs = work.home.matcher_specs(work.job)
    matchers = {name: load_matcher(specs[name]) for name in {one.modality for one in labelled}}
    work.finish(summarise(evaluate_samples(labelled, matchers, len(rejected)), rejected))


def summarise(evaluation: Evaluation, rejected: list[Rejected]) -> Evaluated:
    return Evaluated(json.loads(to_json(evaluation)), to_html(evaluation), rejected)
