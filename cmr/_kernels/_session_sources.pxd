# The source context of CMR2, as in Cohen and Kahana's CMR3.
#
# It has few units, so its vectors are kept as they are. They are float64 and never flushed to 0:
# after a run of neutral words context is tiny, and its direction is still a neutral word's input.

from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

from cmr._kernels._drift cimport blend, retention
from cmr._kernels._vector cimport larger, real


cdef struct SourceLayer:
    Py_ssize_t n_units  # 0 while the layer is unused
    Py_ssize_t width  # the number of words, padded
    double learning_rate  # γ_FC
    double* context  # g
    double* input  # v of the word at hand
    double* reinstated  # b: [word][unit]
    double* cues  # c: [unit][word]
    int32_t* units  # each word's source, or -1 for the neutral one


cdef inline void reset_sources(
    SourceLayer* layer, Py_ssize_t n_units, Py_ssize_t width, double learning_rate
) noexcept nogil:
    layer.n_units, layer.width, layer.learning_rate = n_units, width, learning_rate
    memset(layer.context, 0, n_units * sizeof(double))
    memset(layer.reinstated, 0, n_units * width * sizeof(double))
    memset(layer.cues, 0, n_units * width * sizeof(double))


cdef inline void fade(SourceLayer* layer, double rate) noexcept nogil:
    """Drift toward no source."""
    cdef Py_ssize_t unit
    for unit in range(layer.n_units):
        layer.context[unit] *= retention(rate, 0.0)


cdef inline void find_input(SourceLayer* layer, Py_ssize_t word) noexcept nogil:
    """v, the direction of (1 − γ)·e + b."""
    cdef Py_ssize_t unit, own = layer.units[word]
    cdef double largest = 0, squares = 0
    cdef double* v = layer.input
    for unit in range(layer.n_units):
        v[unit] = layer.reinstated[word * layer.n_units + unit]
        v[unit] += (1 - layer.learning_rate) * (unit == own)
        largest = larger(largest, v[unit])
    if largest == 0:
        if own >= 0:  # at γ = 1
            v[own] = 1
        return
    for unit in range(layer.n_units):
        v[unit] /= largest  # or its square could underflow
        squares += v[unit] * v[unit]
    for unit in range(layer.n_units):
        v[unit] /= sqrt(squares)


cdef inline double drift_sources(SourceLayer* layer, double rate) noexcept nogil:
    """Drift toward the input that was last found. Returns its overlap with context before that."""
    cdef Py_ssize_t unit
    cdef double overlap = 0
    for unit in range(layer.n_units):
        overlap += layer.context[unit] * layer.input[unit]
    blend(layer.context, retention(rate, overlap), layer.input, rate, layer.n_units)
    return overlap


cdef inline void bind_sources(SourceLayer* layer, Py_ssize_t word, double strength) noexcept nogil:
    cdef Py_ssize_t unit
    for unit in range(layer.n_units):
        layer.reinstated[word * layer.n_units + unit] += layer.learning_rate * layer.context[unit]
        layer.cues[unit * layer.width + word] += strength * layer.context[unit]


cdef inline void study_source(
    SourceLayer* layer, Py_ssize_t word, int32_t unit, double rate, double strength, bint after
) noexcept nogil:
    """Drift toward a word, and bind it to the context from before that or `after` it."""
    layer.units[word] = unit
    find_input(layer, word)
    if not after:
        bind_sources(layer, word, strength)
    drift_sources(layer, rate)
    if after:
        bind_sources(layer, word, strength)


cdef inline void add_source_support(SourceLayer* layer, real* support) noexcept nogil:
    cdef Py_ssize_t unit, word, width = layer.width
    cdef const double* cues
    cdef double active
    for unit in range(layer.n_units):
        cues, active = layer.cues + unit * width, layer.context[unit]
        for word in range(width):
            support[word] += <real>(active * cues[word])
