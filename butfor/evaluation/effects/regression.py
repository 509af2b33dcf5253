"""Polynomial least squares on rows that arrive a batch at a time."""

import itertools
import math

import numpy as np

from butfor.arrays import Floats

HIGHEST_DEGREE = 3
MOST_TERMS = 220
ROWS_PER_TERM = 10


class Regression:
    """`add` all rows and then `solve`, which takes the degree with the best BIC. The sample only sets the scales."""

    def __init__(self, sample: Floats, response: Floats) -> None:
        self._centre, self._offset = sample.mean(axis=0), float(response.mean())
        spread = np.where(np.ptp(sample, axis=0) > 0, sample.std(axis=0), np.inf)
        # Whitening leaves the fit as it is, but keeps powers of near-collinear columns apart, and drops idle columns.
        standard = (sample - self._centre) / spread
        variances, axes = np.linalg.eigh(standard.T @ standard / len(sample))
        kept = variances > 1e-12
        self._whiten = axes[:, kept] / np.sqrt(variances[kept]) / spread[:, None]
        sizes = [math.comb(int(kept.sum()) + degree, degree) for degree in range(1, HIGHEST_DEGREE + 1)]
        self._sizes = sizes[:1] + [size for size in sizes[1:] if size <= min(MOST_TERMS, len(sample) / ROWS_PER_TERM)]
        self.determined = len(sample) > sizes[0] + 1
        self._moments, self._rows = np.zeros((self._sizes[-1] + 1,) * 2), 0
        self._weights: Floats = np.zeros(0)
        self._inverse: Floats = np.zeros((0, 0))

    def terms(self, inputs: Floats) -> Floats:
        """[rows, terms], in order of degree."""
        columns = ((inputs - self._centre) @ self._whiten).T
        products: dict[tuple[int, ...], Floats] = {(): np.ones(len(inputs))}
        for degree in range(1, len(self._sizes) + 1):
            for factors in itertools.combinations_with_replacement(range(len(columns)), degree):
                products[factors] = products[factors[:-1]] * columns[factors[-1]]
        return np.array(list(products.values())).T

    def add(self, inputs: Floats, response: Floats) -> None:
        table = np.column_stack([self.terms(inputs), response - self._offset])
        self._moments += table.T @ table
        self._rows += len(table)

    def solve(self) -> None:
        moments, fits = self._moments / self._rows, []
        for degree, size in enumerate(self._sizes, 1):
            inverse: Floats = np.linalg.pinv(moments[:size, :size], 1e-12, hermitian=True).astype(float)
            weights = inverse @ moments[:size, -1]
            left = max(moments[-1, -1] - weights @ moments[:size, -1], 1e-12 * moments[-1, -1], 1e-300)
            fits.append((self._rows * math.log(left) + size * math.log(self._rows), degree, weights, inverse))
        _, degree, self._weights, self._inverse = min(fits, key=lambda fit: fit[0])
        self._sizes = self._sizes[:degree]

    def predict(self, inputs: Floats) -> Floats:
        return self.terms(inputs) @ self._weights + self._offset

    def influence(self, inputs: Floats, response: Floats, contrast: Floats) -> Floats:
        """Each row's part in the error of the prediction whose terms are `contrast`. The parts sum to zero."""
        terms = self.terms(inputs)
        pull = self._inverse @ contrast[: len(self._weights)]
        return (terms @ pull) * (response - self._offset - terms @ self._weights)
