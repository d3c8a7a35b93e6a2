"""The interface that every matcher implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np

from ..arrays import Floats, Rows, Template, Templates
from ..kernels.threads import in_parallel
from ..samples import Extraction, Sample

Kernel: TypeAlias = Callable[[Template, Templates, Rows], Floats]


@dataclass(frozen=True)
class Correspondence:
    """How two samples fit each other, in the pixels of their kept crops."""

    points: Floats  # (pairs, 2): x and y on the probe
    partners: Floats  # (pairs, 2): the same features on the other sample
    placement: Floats  # (2, 3): the map that lays the probe on the other


class Matcher(ABC):
    """Extracts fixed-size templates, and scores one against many. Higher scores are more alike.

    Constructing one is cheap: models load on first use. Every method may be called from several
    threads at once, works on the calling thread alone, and should release the GIL.
    """

    name: str
    version: str  # changes whenever old templates stop being comparable with new ones
    modality: str
    template_bytes: int
    grain: ClassVar[int] = 256  # comparisons that are worth handing to another thread
    successor: ClassVar[str | None] = None  # a better matcher, to which galleries should move
    takes_parts: ClassVar[bool] = False  # whether a slap or a whole hand is cut up for it first
    reframe: ClassVar[str] = ""  # what to do when two samples differ in their `framings`

    @property
    def stamp(self) -> str:
        """Templates are compared only with templates of the same stamp."""
        return f"{self.name}/{self.version}"

    def lacks(self) -> str | None:
        """What must be installed before it can extract, and how, if anything."""
        return None

    @abstractmethod
    def extract(self, sample: Sample) -> Extraction:
        """Raise `BadSampleError` with the reason if the sample cannot be used."""

    @abstractmethod
    def compare(self, probe: Template, templates: Templates, rows: Rows) -> Floats:
        """The full comparison of `probe` with `templates[rows]`: (len(rows),)."""

    def screen(self, probe: Template, templates: Templates, rows: Rows) -> Floats:
        """A cheap score that keeps mates near the top, to choose rows for the full comparison."""
        return self.compare(probe, templates, rows)

    def smooth(self, probe: Template, templates: Templates, rows: Rows) -> Floats:
        """A score that varies smoothly among impostors. Index codes are made of it."""
        return self.screen(probe, templates, rows)

    @property
    def has_screen(self) -> bool:
        return type(self).screen is not Matcher.screen

    def qualities(self, templates: Templates) -> Floats | None:
        """Each template's `Extraction.quality`, (n,), if the template holds it."""
        return None

    def framings(self, templates: Templates) -> np.ndarray | None:
        """How each sample was cut from its capture, as a number, (n,), if there are several ways.

        Samples that were cut in different ways may match, but a low score proves nothing of them.
        """
        return None

    def other_looks(self, template: Template) -> dict[str, Templates]:
        """The template as it would be without a slip in its capture, by the slip's name."""
        return {}

    def correspond(self, probe: Template, other: Template, slip: str = "") -> Correspondence | None:
        """For a reviewer: the features that two samples share, if they are more than chance gives.

        `slip` names one of the `other_looks` to try as well.
        """
        return None

    def vectors(self, templates: Templates) -> Floats | None:
        """A fixed-length vector for each template, (n, length), for the filter bank."""
        return None

    def generate(self, count: int, seed: int) -> Templates | None:
        """Templates of `count` synthetic people, who can serve as references."""
        return None

    def export(self, template: Template) -> tuple[str, bytes] | None:
        """The template in a standard format, as a file suffix and the file's bytes."""
        return None

    def stack(self, templates: Sequence[bytes]) -> Templates:
        """Stored templates as one array."""
        joined = np.frombuffer(bytearray().join(templates), np.uint8)
        return joined.reshape(len(templates), self.template_bytes)


def qualities_of(matcher: Matcher, templates: Templates) -> Floats:
    """Each template's quality: (n,). All count as good if the matcher's templates don't tell."""
    qualities = matcher.qualities(templates)
    return np.ones(len(templates), np.float32) if qualities is None else qualities


def framings_of(matcher: Matcher, templates: Templates) -> np.ndarray:
    framings = matcher.framings(templates)
    return np.zeros(len(templates), np.uint8) if framings is None else framings


def score_rows(
    kernel: Kernel, probe: Template, templates: Templates, rows: Rows, grain: int
) -> Floats:
    """`kernel` (a matcher's `compare`, `screen` or `smooth`) on all threads: (len(rows),)."""
    parts = in_parallel(lambda a, b: kernel(probe, templates, rows[a:b]), len(rows), grain)
    return np.concatenate(parts)


def score_matrix(kernel: Kernel, probes: Templates, templates: Templates) -> Floats:
    """`kernel` for every pair, on all threads: (len(probes), len(templates))."""
    rows = np.arange(len(templates))
    scores = np.empty((len(probes), len(templates)), np.float32)

    def fill(start: int, stop: int) -> None:
        for row in range(start, stop):
            scores[row] = kernel(probes[row], templates, rows)

    in_parallel(fill, len(probes), grain=4)
    return scores
