# The network of CMR2 (Lohnas, Polyn and Kahana 2015), which lasts a whole session.
#
# Support and match are linear in context t, so t itself is never kept. The state is
#
#     a = M_CF·t    m = M_FCᵀ·t    ℓ = t·t
#
# with a and m over the session's words. Drifting toward word w adds a multiple of x = M_FC[:, w]
# to t, and so of M_CF·x to a and of M_FCᵀ·x to m. Study event k, of word w_k in context t_k, adds
# γ·t_k to a column of M_FC and e_k·t_k to a row of M_CF. So with a_k, m_k and ℓ_k the state in
# that context, those two products are their initial values plus
#
#                               M_CF·x                          M_FCᵀ·x
#     each event of w           γ·a_k, and γ·e_k·ℓ_k at w       γ·m_k, and γ²·ℓ_k at w
#     every event               e_k·m_k[w] at w_k               γ·m_k[w] at w_k
#
# Study therefore only has to save the state. m_k[w] is 0 until context first drifts toward w,
# which leaves few terms in the last line.
#
# `states` holds rows of (a, m): the present one, then one for each event.

from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memset

from cmr._kernels._drift cimport retention
from cmr._kernels._vector cimport larger, real


cdef enum:
    NONE = -1

cdef struct Event:
    int32_t word
    int32_t earlier  # the word's event before this one, or NONE
    double strength  # e = γ_CF·φ
    double squared_length  # ℓ

cdef struct Word:
    int32_t latest  # its last event, or NONE
    int32_t reached  # the number of events when context first drifted toward it, or NONE
    double squared_input  # |M_FC[:, w]|²

cdef struct Network:
    Py_ssize_t width  # of a and of m: the number of words, padded to whole vectors
    Py_ssize_t n_events
    Event* events
    Word* words
    double squared_length  # ℓ
    double learning_rate  # γ
    double own_input  # the diagonal of the initial M_FC
    double own_support  # the diagonal of the initial M_CF
    double semantic_support  # the rest of it, per unit of similarity


cdef inline void reset(
    Network* network, real* states, Py_ssize_t width, double learning_rate,
    double support_learning_rate, double semantic_scale,
) noexcept nogil:
    cdef Py_ssize_t word
    network.width = width
    network.n_events = 0
    network.squared_length = 1
    network.learning_rate = learning_rate
    # At γ = 1 this trace gives an unstudied word its own unit, and is lost in any other's input.
    network.own_input = larger(1 - learning_rate, 1e-15)
    network.own_support = 1 - support_learning_rate
    network.semantic_support = network.own_support * semantic_scale
    for word in range(width):
        network.words[word] = Word(NONE, NONE, network.own_input * network.own_input)
    memset(states, 0, 2 * width * sizeof(real))


cdef inline void shrink(Network* network, real* states, double rho) noexcept nogil:
    """t ← ρ·t"""
    cdef Py_ssize_t i
    cdef real value
    for i in range(2 * network.width):
        value = <real>rho * states[i]
        # Old lists would fade into denormal numbers, which are slow.
        states[i] = value if larger(value, -value) > <real>1e-30 else 0
    network.squared_length *= rho * rho


cdef inline void distract(Network* network, real* states, double rate) noexcept nogil:
    """Drift toward a fresh placeholder."""
    shrink(network, states, retention(rate, 0.0))
    network.squared_length += rate * rate


cdef inline void add_scaled(
    real* total, double factor, const real* values, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        total[i] += <real>factor * values[i]


cdef inline double match_of(Network* network, real* states, Py_ssize_t word) noexcept nogil:
    """q, the overlap of context with the word's input."""
    return states[network.width + word] / sqrt(network.words[word].squared_input)


cdef inline double drift(
    Network* network, real* states, Py_ssize_t word, const real* similar, double rate
) noexcept nogil:
    """Drift toward a word. Returns the product of context before and after.

    `similar` is each word's similarity from this one, 0 for itself; or NULL if there are none.
    """
    cdef Py_ssize_t k, width = network.width
    cdef Word* own = &network.words[word]
    cdef Event* event
    cdef real* a = states
    cdef real* m = states + width
    cdef double q = match_of(network, states, word), rho = retention(rate, q)
    cdef double gain = rate / sqrt(own.squared_input), gamma = network.learning_rate
    cdef double overlap, product = rho * network.squared_length + rate * q
    shrink(network, states, rho)
    network.squared_length += (2 * rho * q + rate) * rate

    if similar != NULL:
        add_scaled(a, gain * network.own_input * network.semantic_support, similar, width)
    a[word] += gain * network.own_input * network.own_support
    m[word] += gain * network.own_input * network.own_input
    k = own.latest
    while k != NONE:
        event = &network.events[k]
        add_scaled(states, gain * gamma, states + (k + 1) * 2 * width, 2 * width)
        a[word] += gain * gamma * event.strength * event.squared_length
        m[word] += gain * gamma * gamma * event.squared_length
        k = event.earlier
    if own.reached == NONE:
        own.reached = <int32_t>network.n_events
    for k in range(own.reached, network.n_events):
        event = &network.events[k]
        overlap = gain * m[(k + 1) * 2 * width + word]
        a[event.word] += event.strength * overlap
        m[event.word] += gamma * overlap
    return product


cdef inline void study(
    Network* network, real* states, Py_ssize_t word, const real* similar, double rate,
    double strength, bint after,
) noexcept nogil:
    """Drift toward a word, and bind it to the context from before that or `after` it."""
    cdef Py_ssize_t k = network.n_events, width = network.width
    cdef Word* own = &network.words[word]
    if after:
        drift(network, states, word, similar, rate)
    cdef double gamma = network.learning_rate, length = network.squared_length
    cdef double overlap = states[width + word]
    memcpy(states + (k + 1) * 2 * width, states, 2 * width * sizeof(real))
    cdef double product = length if after else drift(network, states, word, similar, rate)
    states[word] += strength * product
    states[width + word] += gamma * product
    own.squared_input += gamma * (2 * overlap + gamma * length)
    network.events[k] = Event(<int32_t>word, own.latest, strength, length)
    own.latest = <int32_t>k
    network.n_events += 1
