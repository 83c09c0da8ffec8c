# From support to the weights of the choice rule, in a matrix with a column for each list.

from libc.math cimport M_LN2

from cmr._context cimport BLOCK
from cmr._vector cimport doubles, larger, smaller, vector_exp2, vector_log2


cdef enum:
    BATCH = 32  # the most columns, which come in whole blocks


cdef inline void power_weights(
    doubles w, doubles top, Py_ssize_t available, Py_ssize_t width, double c, double epsilon
) noexcept nogil:
    """w[item][column] ← (w / top[column])^c + ε, with negative w taken as 0."""
    cdef Py_ssize_t i, column
    cdef double log_zero = -1000 if c > 0 else 0
    cdef double inverse[BATCH]
    # Rounded up, so that the top item comes to exactly 1.
    for column in range(width):
        inverse[column] = 1.0000000000000004 / top[column]
    for i in range(available):
        for column in range(width):
            w[i * width + column] = smaller(w[i * width + column] * inverse[column], 1.0)
    # Short loops, because the processor overlaps their rounds better than one long one's.
    for i in range(available * width):
        w[i] = c * vector_log2(w[i]) if w[i] > 0 else log_zero
    for i in range(available * width):
        w[i] = vector_exp2(w[i]) + epsilon


cdef inline void softmax_weights(
    doubles w, doubles top, Py_ssize_t available, Py_ssize_t width, double floor,
    double temperature,
) noexcept nogil:
    """w[item][column] ← exp(2·(w - top[column]) / temperature), with w no lower than `floor`."""
    cdef Py_ssize_t i, column
    for i in range(available):
        for column in range(width):
            w[i * width + column] = larger(w[i * width + column], floor) - top[column]
    for i in range(available * width):
        w[i] = vector_exp2(2 / (temperature * M_LN2) * w[i])


cdef inline void fold_columns(
    doubles w, Py_ssize_t rows, Py_ssize_t width, double start, bint add, doubles result
) noexcept nogil:
    """The sum of each column, or else its maximum, beginning from `start`."""
    cdef double folded[BLOCK]
    cdef double* row
    cdef Py_ssize_t block, _, j
    for block in range(width // BLOCK):
        row = w + BLOCK * block
        for j in range(BLOCK):
            folded[j] = start
        for _ in range(rows):
            for j in range(BLOCK):
                folded[j] = folded[j] + row[j] if add else larger(folded[j], row[j])
            row += width
        for j in range(BLOCK):
            result[BLOCK * block + j] = folded[j]
