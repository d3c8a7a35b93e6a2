"""Fits the correlation filter bank."""

from .. import fitting
from ..requests import Train
from ..work import Work


def run(work: Work, request: Train) -> None:
    work.finish(fitting.train(work))
