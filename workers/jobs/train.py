"""Fits the correlation filter bank."""

from ..dispatch.work import Work
from ..gallery.filter_banks import train
from ..requests import Train


def run(work: Work, request: Train) -> None:
    work.finish(train(work))
