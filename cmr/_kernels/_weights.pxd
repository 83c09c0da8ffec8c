# From support to the weights of the choice rule. Both rules are 2^(sensitivity·(y − max y)), where
# y is log2 of support or, under softmax, support itself. Each loop is short, because the processor
# overlaps the rounds of short loops better. Sizes are whole cache lines.

from libc.math cimport M_LN2

from cmr._kernels._lists cimport Parameters
from cmr._kernels._vector cimport larger, padded, real, reals, smaller, vector_exp2, vector_log2


cdef enum:
    WIDTH = 8  # of a cache line, in float64


cdef inline double sensitivity_of(Parameters* p) noexcept nogil:
    return 2 / (p.temperature * M_LN2) if p.choice else p.choice_sensitivity


cdef inline void mask_row(
    reals y, reals available, real* support, real* earlier, real* kept, bint softmax,
    Py_ssize_t size,
) noexcept nogil:
    """available ← earlier·kept, and y ← the support of those items, or else the rule's floor."""
    cdef real lowest = softmax * <real>1e-6
    cdef Py_ssize_t i
    for i in range(size):
        available[i] = earlier[i] * kept[i]
        y[i] = larger(support[i] * available[i], lowest)


cdef inline real joined(real a, real b, bint is_sum) noexcept nogil:
    return a + b if is_sum else larger(a, b)


cdef inline void join_lines(
    reals out, real* rows, bint is_sum, Py_ssize_t count, Py_ssize_t size
) noexcept nogil:
    """Line i of `out` ← the sum, or else the maximum, of the cache lines of row i."""
    cdef Py_ssize_t i, line, k, width = 64 // sizeof(real)
    cdef real partial[16]
    for i in range(count):
        for k in range(width):
            partial[k] = rows[i * size + k]
        for line in range(1, size // width):
            for k in range(width):
                partial[k] = joined(partial[k], rows[i * size + line * width + k], is_sum)
        for k in range(width):
            out[i * width + k] = partial[k]


cdef inline void join_pairs(reals out, real* terms, bint is_sum, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        out[i] = joined(terms[2 * i], terms[2 * i + 1], is_sum)


cdef inline void reduce_rows(
    real* out, real* rows, bint is_sum, Py_ssize_t count, Py_ssize_t size, real* scratch
) noexcept nogil:
    """out ← each row's sum, or else its maximum. `scratch` is like `rows`, with `count` padded.

    Joining neighbours in all the rows at once is quicker than working across each vector.
    """
    cdef Py_ssize_t width = 64 // sizeof(real), most = padded(count, sizeof(real))
    if size > width:
        join_lines(scratch, rows, is_sum, count, size)
        rows, scratch = scratch, scratch + most * width
    while width > 2:
        width //= 2
        join_pairs(scratch, rows, is_sum, padded(most * width, sizeof(real)))
        rows, scratch = scratch, scratch + most * width
    join_pairs(out, rows, is_sum, most)


cdef inline void take_logs(real* y, Py_ssize_t size) noexcept nogil:
    """y ← log2(y). In float64, log 0 is far down, but can be multiplied by any parameter."""
    cdef Py_ssize_t i
    for i in range(size):
        y[i] = vector_log2(y[i]) if real is float or y[i] > 1e-300 else <real>-1e250


cdef inline void scale_row(reals w, real* y, real top, real factor, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        w[i] = smaller(factor * (y[i] - top), <real>0)


cdef inline void take_powers(reals w, real* available, real added, Py_ssize_t size) noexcept nogil:
    """w ← 2^w + added where available, for w ≤ 0."""
    cdef Py_ssize_t i
    for i in range(size):
        w[i] = (vector_exp2(w[i]) + added) * available[i]


cdef inline void weigh_rows(
    real* w, real* y, real* available, real* tops, real* sensitivities, bint softmax,
    Py_ssize_t count, Py_ssize_t size,
) noexcept nogil:
    """w ← the weights of `count` rows from `mask_row`. `y` and `tops` are left as y and max y.

    `w`, `y` and `tops` must have room for `count` when it is padded.
    """
    cdef Py_ssize_t row
    cdef real added = 0 if softmax else 2.0 ** -23
    reduce_rows(tops, y, False, count, size, w)
    if not softmax:
        take_logs(y, count * size)
        take_logs(tops, padded(count, sizeof(real)))
    for row in range(count):
        scale_row(w + row * size, y + row * size, tops[row], sensitivities[row], size)
    take_powers(w, available, added, count * size)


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
