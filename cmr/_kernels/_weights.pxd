# From support to the weights of the choice rule. Each loop is short, because the processor overlaps
# the rounds of short loops better. Sizes are multiples of WIDTH.

from cmr._kernels._vector cimport doubles, larger, smaller, vector_exp2, vector_log2


cdef enum:
    WIDTH = 8


cdef inline double mask_row(
    doubles w, doubles support, doubles available, double lowest, Py_ssize_t size
) noexcept nogil:
    """w ← the available items' support, and no less than `lowest`. Returns the largest."""
    cdef double top = lowest
    cdef Py_ssize_t i
    for i in range(size):
        w[i] = larger(support[i] * available[i], lowest)
        top = larger(w[i], top)
    return top


cdef inline void take_logs(doubles w, Py_ssize_t size) noexcept nogil:
    """w ← log2(w). What stands for log 0 is far down, but can be multiplied by any parameter."""
    cdef Py_ssize_t i
    for i in range(size):
        w[i] = vector_log2(w[i]) if w[i] > 1e-300 else -1e250


cdef inline void scale_row(doubles w, double top, double factor, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        w[i] = smaller(factor * (w[i] - top), 0.0)


cdef inline void take_powers(doubles w, double added, Py_ssize_t size) noexcept nogil:
    """w ← 2^w + added, for w ≤ 0."""
    cdef Py_ssize_t i
    for i in range(size):
        w[i] = vector_exp2(w[i]) + added


cdef inline void sum_row(
    doubles w, doubles available, doubles sums, Py_ssize_t size
) noexcept nogil:
    """Clear the weights of items not available. sums[k] adds up items k, k + WIDTH, and so on."""
    cdef double partial[WIDTH]
    cdef Py_ssize_t _, k
    for k in range(WIDTH):
        partial[k] = 0
    for _ in range(size // WIDTH):
        for k in range(WIDTH):
            w[k] *= available[k]
            partial[k] += w[k]
        w += WIDTH
        available += WIDTH
    for k in range(WIDTH):
        sums[k] = partial[k]


cdef inline double total_of(double* sums) noexcept nogil:
    return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]))


cdef inline Py_ssize_t pick(double* w, double* sums, Py_ssize_t size, double draw) noexcept nogil:
    """An item in proportion to its weight, by a uniform draw: first one of `sums`, then within it.

    Counting the partial sums at or below the draw takes no branch, and passes over weights of 0.
    """
    cdef double below[WIDTH + 1]
    cdef double passed = 0
    cdef Py_ssize_t half, k, block, item = 0
    below[0] = 0
    # In halves, which are short enough for the compiler to unroll.
    for half in range(2):
        for k in range(WIDTH // 2):
            passed += sums[4 * half + k]
            below[4 * half + k + 1] = passed
    draw *= passed
    for half in range(2):
        for k in range(WIDTH // 2):
            item += below[4 * half + k + 1] <= draw
    # The bound guards against rounding in the subtraction.
    draw = smaller(draw - below[item], 0.999999999999 * sums[item])
    w += item
    passed = 0
    for block in range(size // WIDTH - 1):
        passed += w[WIDTH * block]
        item += WIDTH * (passed <= draw)
    return item
