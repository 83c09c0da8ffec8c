# The Gibbs step for the population's effects and covariance, for _chain.pyx.
# cmr/studies/hierarchy.py describes the model.


cdef inline uint64_t next_key(uint64_t* state) noexcept nogil:
    state[0] += 1
    return hashed(0, state[0])


cdef inline double next_uniform(uint64_t* state) noexcept nogil:
    """A draw from (0, 1]."""
    return 1 - uniform(next_key(state), 0)


cdef inline double next_normal(uint64_t* state) noexcept nogil:
    cdef double radius = sqrt(-2 * log(next_uniform(state)))
    return radius * cos(2 * M_PI * next_uniform(state))


cdef inline double next_chi_square(uint64_t* state, Py_ssize_t freedom) noexcept nogil:
    cdef double total = next_normal(state) ** 2 if freedom % 2 else 0
    cdef Py_ssize_t _pair
    for _pair in range(freedom // 2):
        total -= 2 * log(next_uniform(state))
    return total


cdef inline bint accepts(uint64_t* state, double log_ratio) noexcept nogil:
    return log(next_uniform(state)) < log_ratio


cdef inline double sd_prior(double log_sd) noexcept nogil:
    """The log density of the logarithm of a half-normal SD, up to a constant."""
    return log_sd - exp(2 * log_sd) / 2


cdef void inverse_root(double* matrix, double* root, Py_ssize_t n) noexcept nogil:
    """Find the upper triangular `root` with root·rootᵀ = matrix⁻¹.

    Only the upper triangles are used. That of `matrix` is overwritten with its Cholesky factor.
    """
    cdef Py_ssize_t j, k, m
    cdef double total, least
    for j in range(n):
        # Rounding can leave the pivot of a nearly singular matrix below 0.
        least = 1e-12 * matrix[j * n + j]
        for m in range(j):
            total = matrix[m * n + j]
            for k in range(j, n):
                matrix[j * n + k] -= total * matrix[m * n + k]
        root[j * n + j] = 1 / sqrt(max(matrix[j * n + j], least))
        for k in range(j, n):
            matrix[j * n + k] *= root[j * n + j]
        for k in range(j):
            total = 0
            for m in range(k, j):
                total -= root[k * n + m] * matrix[m * n + j]
            root[k * n + j] = total * root[j * n + j]


cdef class NormalPopulation:
    """The subjects' logits are normal about design·effects. Draws change its arrays in place."""
    cdef Py_ssize_t n
    cdef const double[:, ::1] design
    cdef const double[::1] prior_precision  # of the effects
    cdef double[::1] effects  # [column][n]
    cdef double[::1] log_sds
    cdef double[:, ::1] precision
    cdef list memory
    cdef double* matrix  # scratch, each of [effects][effects]
    cdef double* root
    cdef double* other
    cdef double* vector  # [effects]

    def __init__(self, design, prior_precision, effects, log_sds, precision):
        cdef Py_ssize_t size = len(effects)
        self.design, self.prior_precision = design, prior_precision
        self.effects, self.log_sds, self.precision = effects, log_sds, precision
        self.n, self.memory = len(log_sds), []
        self.matrix = <double*>zeros(self.memory, (3 * size + 1) * size * sizeof(double))
        self.root = self.matrix + size * size
        self.other = self.root + size * size
        self.vector = self.other + size * size

    cdef inline double mean(
        self, const double* effects, Py_ssize_t subject, Py_ssize_t j
    ) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t column
        for column in range(self.design.shape[1]):
            total += self.design[subject, column] * effects[column * self.n + j]
        return total

    cdef void draw_effects(self, const double[:, ::1] logits, uint64_t* state) noexcept nogil:
        """Draw from the normal with precision (designᵀ·design) ⊗ precision, plus the prior's."""
        cdef Py_ssize_t a, b, i, j, k, n = self.n, size = self.effects.shape[0]
        cdef double total
        cdef double* pull = self.other
        for a in range(self.design.shape[1]):
            for b in range(a, self.design.shape[1]):
                total = 0
                for i in range(logits.shape[0]):
                    total += self.design[i, a] * self.design[i, b]
                for j in range(n):
                    for k in range(n):
                        self.matrix[(a * n + j) * size + b * n + k] = total * self.precision[j, k]
            for j in range(n):
                self.vector[j] = 0
                for i in range(logits.shape[0]):
                    self.vector[j] += self.design[i, a] * logits[i, j]
            for j in range(n):
                pull[a * n + j] = dot(&self.precision[j, 0], self.vector, n)
        for j in range(size):
            self.matrix[j * size + j] += self.prior_precision[j]
        inverse_root(self.matrix, self.root, size)
        for k in range(size):
            self.vector[k] = next_normal(state)
            for j in range(k + 1):
                self.vector[k] += self.root[j * size + k] * pull[j]
        for j in range(size):
            self.effects[j] = dot(self.root + j * size + j, self.vector + j, size - j)

    cdef void draw_precision(self, const double[:, ::1] logits, uint64_t* state) noexcept nogil:
        """Under a flat prior on each log SD the precision is Wishart, given a scale for each row.

        A draw from that is then accepted or rejected by the true prior of the SDs.
        """
        cdef Py_ssize_t i, j, k, m, n = self.n, freedom = n + 1
        cdef double draw, gain = 0
        cdef double* matrix = self.matrix
        cdef double* root = self.root
        cdef double* drawn = self.other
        for j in range(n * n):
            matrix[j] = drawn[j] = 0
        for j in range(n):
            matrix[j * n + j] = next_chi_square(state, freedom) / self.precision[j, j]
        for i in range(logits.shape[0]):
            for j in range(n):
                self.vector[j] = logits[i, j] - self.mean(&self.effects[0], i, j)
            for j in range(n):
                for k in range(j, n):
                    matrix[j * n + k] += self.vector[j] * self.vector[k]
        inverse_root(matrix, root, n)
        # Bartlett's decomposition, in upper triangles: the new precision is drawn·drawnᵀ.
        freedom += logits.shape[0]
        for k in range(n):
            for m in range(k + 1):
                if m < k:
                    draw = next_normal(state)
                else:
                    draw = sqrt(next_chi_square(state, freedom - (n - 1 - k)))
                for j in range(m + 1):
                    drawn[j * n + k] += root[j * n + m] * draw
        times_transpose(matrix, drawn, n)
        inverse_root(matrix, root, n)
        for j in range(n):
            self.vector[j] = log(dot(root + j * n + j, root + j * n + j, n - j)) / 2
            gain += sd_prior(self.vector[j]) - sd_prior(self.log_sds[j])
        if accepts(state, gain):
            times_transpose(&self.precision[0, 0], drawn, n)
            for j in range(n):
                self.log_sds[j] = self.vector[j]


cdef inline double dot(const double* a, const double* b, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(n):
        total += a[j] * b[j]
    return total


cdef inline void times_transpose(double* out, const double* a, Py_ssize_t n) noexcept nogil:
    """out ← a·aᵀ"""
    cdef Py_ssize_t j, k
    for j in range(n):
        for k in range(n):
            out[j * n + k] = dot(a + j * n, a + k * n, n)
