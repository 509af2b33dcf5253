"""Polynomial least squares on rows that arrive a batch at a time."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from butfor.arrays import Floats

HIGHEST_DEGREE = 3
MOST_TERMS = 220
ROWS_PER_TERM = 10

_NEGLIGIBLE = 1e-12
"""A variance below this share of the whole is rounding error."""

_LEAST_VARIANCE = 1e-300
"""Keeps the logarithm finite when the response is constant."""


class _Fit(NamedTuple):
    degree: int
    bic: float
    coefficients: Floats
    inverse_gram: Floats


class Regression:
    """Ordinary least squares on a polynomial of the inputs, whose degree is chosen by BIC.

    `add` all rows, `solve`, and then `predict`. The sample that it is made with, inputs [rows, columns] and a response
    [rows], only sets the scales and the highest degree to try.
    """

    def __init__(self, inputs: Floats, response: Floats) -> None:
        self._input_means = inputs.mean(axis=0)
        self._response_mean = float(response.mean())
        self._whitening = _whitening(inputs)
        self._term_counts = _term_counts(columns=self._whitening.shape[1], rows=len(inputs))
        self.has_enough_rows = len(inputs) > self._term_counts[0] + 1
        # The Gram matrix of the terms, with the response as a last column.
        size = self._term_counts[-1] + 1
        self._gram = np.zeros((size, size))
        self._rows = 0
        self._coefficients: Floats = np.zeros(0)
        self._inverse_gram: Floats = np.zeros((0, 0))

    def design(self, inputs: Floats) -> Floats:
        """The design matrix [rows, terms]: the monomials of the whitened inputs, in order of degree."""
        columns = ((inputs - self._input_means) @ self._whitening).T
        monomials: dict[tuple[int, ...], Floats] = {(): np.ones(len(inputs))}
        for degree in range(1, len(self._term_counts) + 1):
            for factors in itertools.combinations_with_replacement(range(len(columns)), degree):
                monomials[factors] = monomials[factors[:-1]] * columns[factors[-1]]
        return np.array(list(monomials.values())).T

    def add(self, inputs: Floats, response: Floats) -> None:
        table = np.column_stack([self.design(inputs), response - self._response_mean])
        self._gram += table.T @ table
        self._rows += len(table)

    def solve(self) -> None:
        """Fit each degree to the rows that were added, and keep the one with the lowest BIC."""
        fits = [self._fit(degree) for degree in range(1, len(self._term_counts) + 1)]
        best = min(fits, key=lambda fit: fit.bic)
        self._coefficients = best.coefficients
        self._inverse_gram = best.inverse_gram
        self._term_counts = self._term_counts[: best.degree]

    def predict(self, inputs: Floats) -> Floats:
        return self.design(inputs) @ self._coefficients + self._response_mean

    def influence(self, inputs: Floats, response: Floats, contrast: Floats) -> Floats:
        """Each row's influence on the linear contrast cᵀβ of the coefficients: cᵀ (XᵀX / n)⁻¹ xᵢ eᵢ.

        The values sum to zero over the rows that were fitted.
        """
        design = self.design(inputs)
        direction = self._inverse_gram @ contrast[: len(self._coefficients)]
        residuals = response - self._response_mean - design @ self._coefficients
        return (design @ direction) * residuals

    def _fit(self, degree: int) -> _Fit:
        """Solve the normal equations for one degree. Its BIC is n ln(RSS / n) + k ln n."""
        terms = self._term_counts[degree - 1]
        moments = self._gram / self._rows
        cross_moments = moments[:terms, -1]
        total_variance = moments[-1, -1]
        inverse_gram: Floats = np.linalg.pinv(moments[:terms, :terms], _NEGLIGIBLE, hermitian=True).astype(float)
        coefficients = inverse_gram @ cross_moments
        unexplained = total_variance - coefficients @ cross_moments
        residual_variance = max(unexplained, _NEGLIGIBLE * total_variance, _LEAST_VARIANCE)
        bic = self._rows * math.log(residual_variance) + terms * math.log(self._rows)
        return _Fit(degree, bic, coefficients, inverse_gram)


def _whitening(inputs: Floats) -> Floats:
    """The matrix [columns, rank] that turns centred inputs into their principal components, of unit variance.

    Whitening leaves the fit as it is, but keeps the powers of near-collinear columns apart, and drops constant columns.
    """
    scales = np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), np.inf)
    standardised = (inputs - inputs.mean(axis=0)) / scales
    variances, axes = np.linalg.eigh(standardised.T @ standardised / len(inputs))
    kept = variances > _NEGLIGIBLE
    whitening: Floats = axes[:, kept] / np.sqrt(variances[kept]) / scales[:, None]
    return whitening


def _term_counts(columns: int, rows: int) -> list[int]:
    """The number of terms for each degree from 1 up, as far as the rows can support. A line is always tried."""
    linear, *curved = (math.comb(columns + degree, degree) for degree in range(1, HIGHEST_DEGREE + 1))
    most = min(MOST_TERMS, rows / ROWS_PER_TERM)
    return [linear, *(count for count in curved if count <= most)]
