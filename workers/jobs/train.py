"""Fits the correlation filter bank."""

from ..dispatch.work import Work
from ..gallery import fitting
from ..requests import Train


def run(work: Work, request: Train) -> None:
    work.finish(fitting.train(work))
