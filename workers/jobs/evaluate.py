"""Measures accuracy on labelled samples. No gallery is read or changed."""

import json

from ...biometrics.evaluation.evaluate import Evaluation, evaluate_samples
from ...biometrics.evaluation.report import to_html, to_json
from ...biometrics.matchers.registry import load_matcher
from ..dispatch.chunks import Parts
from ..dispatch.work import Work
from ..requests import Evaluate
from ..results import Evaluated, Rejected


def run(work: Work, request: Evaluate) -> None:
    labelled, rejected = Parts.of(work.all_samples())
    specs = work.home.matcher_specs(work.job)
    matchers = {name: load_matcher(specs[name]) for name in {one.modality for one in labelled}}
    evaluation = evaluate_samples(labelled, matchers, len(rejected), request.size)
    work.finish(summarise(evaluation, rejected))


def summarise(evaluation: Evaluation, rejected: list[Rejected]) -> Evaluated:
    return Evaluated(json.loads(to_json(evaluation)), to_html(evaluation), rejected)
