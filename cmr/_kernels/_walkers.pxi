# Each subject's walk on a stand-in for the likelihood, for _chain.pyx.
#
# Subjects walk side by side in lanes, which are the last axis of every scratch array. Both
# quadratics are expanded about the start of the walk, so that single precision is enough.

cdef enum:
    LANES = 16

cdef float LOGISTIC_SCALE = 1.3  # steps then have an SD of 2.4, the best for a normal target


cdef inline float expit(float logit) noexcept nogil:
    cdef float odds = vector_exp2(<float>fabs(logit) * <float>(-1 / M_LN2))
    return (<float>1 if logit > 0 else odds) / (<float>1 + odds)


cdef inline void quadratic(floats out, floats x, floats terms, Py_ssize_t n) noexcept nogil:
    """out ← Σ_j x_j·(terms[j, n] + Σ_{k ≤ j} terms[j, k]·x_k)"""
    cdef float row[LANES]
    cdef Py_ssize_t j, k, lane
    for lane in range(LANES):
        out[lane] = 0
    for j in range(n):
        for lane in range(LANES):
            row[lane] = terms[n * LANES + lane]
        for k in range(j + 1):
            for lane in range(LANES):
                row[lane] += terms[k * LANES + lane] * x[k * LANES + lane]
        for lane in range(LANES):
            out[lane] += row[lane] * x[j * LANES + lane]
        terms += (n + 1) * LANES


cdef inline void set_terms(
    float* terms,
    const double* curvature,
    const double* pull,
    double factor,
    const float* start,
    Py_ssize_t n,
) noexcept nogil:
    """Write one lane of `terms`, for factor·(pull·x − x·curvature·x / 2) in powers of x − start."""
    cdef Py_ssize_t j, k
    cdef double slope
    for j in range(n):
        slope = pull[j]
        for k in range(n):
            slope -= curvature[j * n + k] * start[k * LANES]
        for k in range(j):
            terms[k * LANES] = -factor * curvature[j * n + k]
        terms[j * LANES] = -factor * curvature[j * n + j] / 2
        terms[n * LANES] = factor * slope
        terms += (n + 1) * LANES


cdef class Walkers:
    """Walks of logits x that are reversible under a quadratic in x plus one in expit(x)."""
    cdef Py_ssize_t n
    cdef list memory
    cdef float* likelihood  # [n][n + 1][lane], of the change in the places in the unit cube
    cdef float* prior  # the same, of the change in the logits
    cdef float* directions  # [2n][n][lane]
    cdef float* first_logits  # [n][lane]
    cdef float* first_places
    cdef float* moved  # the change in the logits
    cdef float* tried
    cdef float* tried_places
    cdef float gain[LANES]  # the change in the likelihood's quadratic

    def __init__(self, Py_ssize_t n):
        cdef Py_ssize_t row = n * LANES
        self.n, self.memory = n, []
        self.first_logits = <float*>zeros(self.memory, (4 * n + 7) * row * sizeof(float))
        self.first_places = self.first_logits + row
        self.moved = self.first_places + row
        self.tried = self.moved + row
        self.tried_places = self.tried + row
        self.likelihood = self.tried_places + row
        self.prior = self.likelihood + (n + 1) * row
        self.directions = self.prior + (n + 1) * row

    cdef void place(
        self, Py_ssize_t lane, const double* logits, const double* root, const double* precision
    ) noexcept nogil:
        """Set one lane's start and its directions: the columns of `root`, and then the axes.

        Steps along an axis let one logit roam where the likelihood has levelled off.
        """
        cdef Py_ssize_t j, k, n = self.n
        cdef float* directions = self.directions + lane
        for j in range(n):
            self.first_logits[j * LANES + lane] = logits[j]
            self.first_places[j * LANES + lane] = expit(<float>logits[j])
            for k in range(j + 1):
                directions[(j * n + k) * LANES] = root[k * n + j]
            directions[((n + j) * n + j) * LANES] = 0.5 / sqrt(precision[j * n + j])

    cdef void run(self, Py_ssize_t steps, uint64_t key) noexcept nogil:
        cdef float score[LANES]
        cdef float density[LANES]
        cdef float new_score[LANES]
        cdef float new_density[LANES]
        cdef float length[LANES]
        cdef int taken[LANES]
        cdef float draw
        cdef double even
        cdef floats logits = self.first_logits
        cdef floats places = self.first_places
        cdef floats moved = self.moved
        cdef floats tried = self.tried
        cdef floats tried_places = self.tried_places
        cdef float* direction
        cdef uint64_t own
        cdef Py_ssize_t i, j, lane, step, n = self.n
        for i in range(n * LANES):
            moved[i] = 0
        for lane in range(LANES):
            score[lane] = density[lane] = 0
        for step in range(steps):
            own = hashed(key, step)
            direction = self.directions + hashed(own, 0) % (2 * n) * n * LANES
            for lane in range(LANES):
                even = uniform(own, lane)
                draw = <float>even / <float>(1 - even)
                length[lane] = LOGISTIC_SCALE * <float>M_LN2 * vector_log2(draw)
            for j in range(n):
                for lane in range(LANES):
                    i = j * LANES + lane
                    tried[i] = moved[i] + length[lane] * direction[i]
            for i in range(n * LANES):
                tried_places[i] = expit(logits[i] + tried[i]) - places[i]
            quadratic(new_score, tried_places, self.likelihood, n)
            quadratic(new_density, tried, self.prior, n)
            for lane in range(LANES):
                draw = <float>M_LN2 * vector_log2(<float>uniform(own, LANES + lane))
                draw += score[lane] + density[lane]
                taken[lane] = new_score[lane] + new_density[lane] > draw
            for lane in range(LANES):
                score[lane] = new_score[lane] if taken[lane] else score[lane]
                density[lane] = new_density[lane] if taken[lane] else density[lane]
            for j in range(n):
                for lane in range(LANES):
                    i = j * LANES + lane
                    moved[i] = tried[i] if taken[lane] else moved[i]
        for lane in range(LANES):
            self.gain[lane] = score[lane]
