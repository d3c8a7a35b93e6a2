"""The subspace methods that Yan and Zhang's paper compares the correlation filter bank with.

Each takes the principal components of training samples (samples, dimensions) and their classes,
and returns a projection (dimensions, features) whose most useful columns come first.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ..arrays import Floats, Owners, Rows
from ..fusion.filter_bank import FilterBank, Labelled, Modalities, cosines, having, join_samples

FILTER_BANK = "filter bank"
OTF = "CFA (OTF)"
TRADE_OFF = 0.5  # the OTF's weight on a sharp peak, against tolerance of noise
SHRINKAGE = 0.5
DIMENSION_STEP = 5


def pca(samples: Floats, owners: Owners) -> Floats:
    return np.eye(samples.shape[1], dtype=np.float32)


def lda(samples: Floats, owners: Owners) -> Floats:
    """Fisherfaces: LDA on as many components as leave the within-class scatter regular."""
    leading = _regular_components(samples, owners)
    return leading @ LinearDiscriminantAnalysis().fit(samples @ leading, owners).scalings_


def shrunk_lda(samples: Floats, owners: Owners) -> Floats:
    """Not in the paper: LDA on all components, with a ridge as the filter bank has."""
    model = LinearDiscriminantAnalysis(solver="eigen", shrinkage=SHRINKAGE).fit(samples, owners)
    return model.scalings_[:, : len(model.classes_) - 1]


def lpp(samples: Floats, owners: Owners) -> Floats:
    """Laplacianfaces, whose graph joins the samples of a class with heat-kernel weights."""
    leading = _regular_components(samples, owners)
    points = (samples @ leading).astype(np.float64)
    squares = (points**2).sum(axis=1)
    distances = squares[:, None] + squares - 2 * points @ points.T
    weights = np.exp(-distances / distances.mean()) * (owners[:, None] == owners)
    spread = points.T * weights.sum(axis=1) @ points
    return leading @ eigh(spread - points.T @ weights @ points, spread)[1]


def otf(samples: Floats, owners: Owners) -> Floats:
    """One optimal trade-off filter a class: h = T^-1 X (X^+ T^-1 X)^-1 u.

    T mixes the mean power spectrum with white noise. u is 1 for the class and 0 for the others.
    """
    spectra = np.fft.fft(samples.astype(np.float64), norm="ortho")
    power = np.mean(np.abs(spectra) ** 2, axis=0)
    root = np.sqrt(TRADE_OFF * power / power.mean() + np.sqrt(1 - TRADE_OFF**2))
    peaks = owners[:, None] == np.unique(owners)
    # Least squares, since there are more constraints than dimensions.
    filters = np.linalg.lstsq(spectra.conj() / root, peaks, rcond=1e-5)[0] / root[:, None]
    return np.fft.ifft(filters, axis=0, norm="ortho").real.astype(np.float32)


BASELINES: dict[str, Callable[[Floats, Owners], Floats]] = {
    "PCA": pca,
    "LDA": lda,
    "LPP": lpp,
    OTF: otf,
    "LDA with shrinkage": shrunk_lda,
}


@dataclass(frozen=True)
class Recognition:
    owners: Owners  # (probes,)
    correct: dict[int, np.ndarray]  # (probes,) right at rank 1, by the number of features used


def compare_methods(
    bank: FilterBank,
    modalities: Modalities,
    training: Mapping[str, Labelled],
    probes: Mapping[str, Labelled],
) -> dict[str, Recognition]:
    """Name each probe after its nearest training sample, by each baseline and by `bank`.

    The baselines join the modalities at equal variance. With one sample a class, only those
    that need no within-class scatter take part.
    """
    classes = having(training, modalities)
    tested = np.intersect1d(classes, having(probes, modalities))
    spreads = {name: np.sqrt(training[name][0].var(axis=0).sum()) for name in modalities}

    def joined(vectors: Mapping[str, Labelled], subjects: Rows) -> Labelled:
        scaled = {name: (vectors[name][0] / spreads[name], vectors[name][1]) for name in modalities}
        return join_samples(scaled, modalities, subjects)

    def recognise(enrolled: Floats, searched: Floats, cut: bool) -> Recognition:
        width = enrolled.shape[1]
        sizes = [*range(DIMENSION_STEP, width, DIMENSION_STEP), width] if cut else [width]
        nearest = {n: cosines(searched[:, :n], enrolled[:, :n]).argmax(axis=1) for n in sizes}
        return Recognition(truth, {n: owners[nearest[n]] == truth for n in sizes})

    (known, owners), (asked, truth) = joined(training, classes), joined(probes, tested)
    components = PCA(min(len(known) - 1, known.shape[1]), svd_solver="full").fit(known)
    real = components.explained_variance_ratio_ > 1e-8  # the rest are rounding errors
    known, asked = components.transform(known)[:, real], components.transform(asked)[:, real]
    results = {}
    for name, method in BASELINES.items():
        if len(known) == len(classes) and method not in (pca, otf):
            continue
        projection = method(known, owners).astype(np.float32)
        results[name] = recognise(known @ projection, asked @ projection, cut=name != OTF)
    enrolled, _ = bank.labelled_features(training, modalities, classes)
    searched, _ = bank.labelled_features(probes, modalities, tested)
    return results | {FILTER_BANK: recognise(enrolled, searched, cut=False)}


def _regular_components(samples: Floats, owners: Owners) -> Floats:
    return pca(samples, owners)[:, : len(samples) - len(np.unique(owners))]
