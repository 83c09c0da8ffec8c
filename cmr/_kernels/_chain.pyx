"""One Markov chain of partial pooling: Metropolis within Gibbs, with guided proposals.

Every proposal is judged by the exact likelihood, so a poor guide costs time and nothing else. A
*walk* moves each subject separately, and a Gibbs step then moves the population. These two mix
slowly where each subject's lists say little. A *slide* therefore moves the population along a
ridge, and carries all subjects with it. This interweaves the centred and non-centred
parameterisations, as in Yu and Meng (2011).

The moves are compiled because NumPy would hold Python's lock for longer than the likelihood takes.
"""

import numpy as np

from libc.math cimport M_LN2, M_PI, cos, exp, fabs, hypot, log, sqrt
from libc.stdint cimport uint64_t

from cmr._kernels._memory cimport zeros
from cmr._kernels._random cimport hashed, uniform
from cmr._kernels._vector cimport floats, vector_exp2, vector_log2

include "_population.pxi"
include "_walkers.pxi"


cdef class Chain:
    """A chain over a `Hierarchy`, which starts at one of its `Draws` and follows one `Guide`.

    Attributes
    ----------
    position : (coordinates,)
        As in `Draws.position`.
    logits : (subjects, free + common)
    precision : (free, free)
    """
    cdef readonly object position, logits, precision
    cdef object score, proposal
    cdef NormalPopulation population
    cdef Walkers walkers
    cdef Py_ssize_t n, n_common
    cdef uint64_t state
    cdef double[::1] here, there  # `position`, and a slide's proposal for it
    cdef double[:, ::1] held, tried  # views of `logits` and `proposal`
    cdef double[::1] scores, gains  # each subject's log-likelihood, and the gain in their guide
    cdef double[::1] signs  # the direction in which each ridge is being followed
    cdef double[::1] scratch
    cdef const double[::1] prior_precision, widths, centre, scale
    cdef const double[:, ::1] lines, bends
    cdef const double[:, :, ::1] curvature, pulls, in_logits

    def __init__(self, model, guide, last, uint64_t key):
        n, n_common, n_subjects = model.n_free, model.n_common, len(model.design)
        self.n, self.n_common, self.state, self.score = n, n_common, key, model.score
        self.here = self.position = last.position
        self.held = self.logits = np.array(last.with_common, np.float64, order="C")
        self.tried = self.proposal = self.logits.copy()
        self.precision = np.linalg.inv(last.covariance)
        self.scores = np.array(self.score(self.logits), np.float64)
        self.there, self.gains = self.position.copy(), np.empty(n_subjects)
        self.scratch, self.walkers = np.empty(2 * n + 1 + 2 * n_common), Walkers(n)
        self.prior_precision = model.prior_precision
        self.population = NormalPopulation(
            np.ascontiguousarray(model.design), model.prior_precision[n_common:],
            self.position[n_common:-n], self.position[-n:], self.precision,
        )
        self.curvature, self.pulls, self.in_logits = guide.quadratics
        self.lines, self.bends, self.widths = guide.ridges
        self.centre, self.scale = guide.centre, guide.scale
        self.signs = np.array([1.0 if next_uniform(&self.state) < 0.5 else -1.0 for _ in self.here])

    def gibbs(self):
        """Draw the effects and the covariance, given the subjects."""
        with nogil:
            self.population.draw_effects(self.held, &self.state)
            self.population.draw_precision(self.held, &self.state)

    def walk(self, Py_ssize_t steps, double least_heat, double most_heat):
        """Walk each subject on the guide, and correct at the end (delayed acceptance).

        Each subject's guide is multiplied by a heat that is drawn from this range.
        """
        cdef Py_ssize_t batch, i, j
        with nogil:
            for batch in range((self.held.shape[0] + LANES - 1) // LANES):
                self._walk_batch(batch * LANES, steps, least_heat, most_heat)
        cdef const double[:] scores = self.score(self.proposal)
        for i in range(self.held.shape[0]):
            if accepts(&self.state, scores[i] - self.scores[i] - self.gains[i]):
                self.scores[i] = scores[i]
                for j in range(self.n):
                    self.held[i, j] = self.tried[i, j]

    cdef void _walk_batch(
        self, Py_ssize_t first, Py_ssize_t steps, double least_heat, double most_heat
    ) noexcept nogil:
        """Propose for up to `LANES` subjects, and note what their guides gain."""
        cdef Py_ssize_t i, j, k, lane, n = self.n, n_common = self.n_common
        cdef Py_ssize_t n_lanes = min(<Py_ssize_t>LANES, self.held.shape[0] - first)
        cdef const double* precision = &self.population.precision[0, 0]
        cdef double* pull = &self.scratch[0]
        cdef double* means = pull + n
        cdef double* terms = means + n
        cdef double heat
        terms[0] = 1
        for k in range(n_common):
            terms[1 + k] = (self.here[k] - self.centre[k]) / self.scale[k]
            terms[1 + n_common + k] = hypot(1, terms[1 + k])
        for lane in range(n_lanes):
            i = first + lane
            for j in range(n * n):
                self.population.matrix[j] = precision[j] + (&self.in_logits[i, 0, 0])[j]
            inverse_root(self.population.matrix, self.population.root, n)
            self.walkers.place(lane, &self.held[i, 0], self.population.root, precision)
            for j in range(n):
                pull[j] = dot(&self.pulls[i, j, 0], terms, 1 + 2 * n_common)
                means[j] = self.population.mean(&self.here[n_common], i, j)
            heat = least_heat + (most_heat - least_heat) * next_uniform(&self.state)
            set_terms(
                self.walkers.likelihood + lane, &self.curvature[i, 0, 0], pull, heat,
                self.walkers.first_places + lane, n,
            )
            for j in range(n):
                pull[j] = dot(precision + j * n, means, n)
            set_terms(
                self.walkers.prior + lane, precision, pull, 1, self.walkers.first_logits + lane, n
            )
        self.walkers.run(steps, next_key(&self.state))
        for lane in range(n_lanes):
            i = first + lane
            self.gains[i] = self.walkers.gain[lane]
            for j in range(n):
                self.tried[i, j] = self.held[i, j] + self.walkers.moved[j * LANES + lane]
            for k in range(n_common):
                self.tried[i, n + k] = self.here[k]

    def slide(self, Py_ssize_t leader):
        """Move the population along one ridge, and keep each subject's standard scores.

        Each ridge is followed in one direction until a move is rejected (Gustafson, 1998).
        """
        cdef Py_ssize_t i, j, k, n = self.n, n_common = self.n_common
        cdef Py_ssize_t first_sd = self.here.shape[0] - n
        cdef double* factors = &self.scratch[0]
        cdef double offset = self.here[leader] - self.centre[leader], scale = self.scale[leader]
        cdef double length = self.signs[leader] * self.widths[leader]
        length *= 1 + 2 * next_uniform(&self.state)
        cdef double gain = 0, rise = hypot(scale, offset + length) - hypot(scale, offset)
        for k in range(first_sd + n):
            self.there[k] = self.here[k] + length * self.lines[leader, k]
            self.there[k] += rise * self.bends[leader, k]
        for k in range(first_sd):
            gain += self.prior_precision[k] * (self.here[k] ** 2 - self.there[k] ** 2) / 2
        for j in range(n):
            gain += sd_prior(self.there[first_sd + j]) - sd_prior(self.here[first_sd + j])
            factors[j] = exp(self.there[first_sd + j] - self.here[first_sd + j])
        for i in range(self.held.shape[0]):
            for j in range(n):
                offset = self.held[i, j] - self.population.mean(&self.here[n_common], i, j)
                self.tried[i, j] = self.population.mean(&self.there[n_common], i, j)
                self.tried[i, j] += factors[j] * offset
            for k in range(n_common):
                self.tried[i, n + k] = self.there[k]

        cdef const double[:] scores = self.score(self.proposal)
        for i in range(self.held.shape[0]):
            gain += scores[i] - self.scores[i]
        if not accepts(&self.state, gain):
            self.signs[leader] *= -1
            return
        self.here[:] = self.there
        self.held[:, :] = self.tried
        self.scores[:] = scores
        for j in range(n):
            for k in range(n):
                self.population.precision[j, k] /= factors[j] * factors[k]
