# The drift of context: c ← ρ·c + β·u, toward an input u of unit length.

from cmr._kernels._vector cimport real, reals, root


ctypedef fused rate_type:
    float
    double


cdef inline rate_type slack_of(rate_type rate) noexcept nogil:
    """1 − β². A rate near 1 should come in float64, as this would lose its digits in float32."""
    return (<rate_type>1 - rate) * (<rate_type>1 + rate)


cdef inline real retention_at(real slack, real pull) noexcept nogil:
    """ρ for 1 − β² = slack and β·(c·u) = pull. In this form the root cannot go negative."""
    return root(slack + pull * pull) - pull


cdef inline real retention(rate_type rate, real overlap) noexcept nogil:
    """ρ for β = rate and c·u = overlap."""
    cdef real slack = slack_of(rate), pull = <real>rate * overlap
    return retention_at(slack, pull)


cdef inline void blend(reals c, real keep, reals x, real gain, Py_ssize_t size) noexcept nogil:
    """c ← keep·c + gain·x"""
    cdef Py_ssize_t k
    for k in range(size):
        c[k] = keep * c[k] + gain * x[k]


cdef inline void blend_into(
    reals out, real keep, reals c, real gain, reals x, Py_ssize_t size
) noexcept nogil:
    """out ← keep·c + gain·x"""
    cdef Py_ssize_t k
    for k in range(size):
        out[k] = keep * c[k] + gain * x[k]
