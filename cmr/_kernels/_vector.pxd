# Arithmetic without branches or library calls, so that loops over it vectorise.
# The polynomials are minimax fits on the stated ranges.

from libc.stdint cimport int32_t, uint32_t, uint64_t


cdef extern from *:
    # Pointers that promise not to overlap any other argument.
    ctypedef float* floats "float* __restrict"
    ctypedef double* doubles "double* __restrict"
    ctypedef int32_t* ints "int32_t* __restrict"

cdef extern from "<math.h>" nogil:
    float sqrtf(float)
    double sqrt(double)

cdef union Bits32:
    float number
    int32_t bits

cdef union Bits64:
    double number
    uint64_t bits

ctypedef fused real:
    float
    double

ctypedef fused reals:
    floats
    doubles


cdef inline real larger(real a, real b) noexcept nogil:
    return a if a > b else b


cdef inline real smaller(real a, real b) noexcept nogil:
    return a if a < b else b


cdef inline real root(real x) noexcept nogil:
    if real is float:
        return sqrtf(x)
    else:
        return sqrt(x)


cdef inline Py_ssize_t padded(Py_ssize_t count, Py_ssize_t item_size) noexcept nogil:
    """`count` rounded up to whole cache lines. The compiler then sees that loops have no rest."""
    cdef Py_ssize_t per_line = 64 // item_size
    return (count + per_line - 1) & -per_line


cdef inline real cubic(real x, double c0, double c1, double c2, double c3) noexcept nogil:
    if real is float:  # the fewest operations, for the draws
        return <real>c0 + x * (<real>c1 + x * (<real>c2 + x * <real>c3))
    else:  # two halves that do not wait for each other
        return (c0 + c1 * x) + (x * x) * (c2 + c3 * x)


cdef inline real vector_log2(real x) noexcept nogil:
    """log2(x) for x > 0, to 2e-14 or to float32's rounding. At 0 it gives the least exponent."""
    cdef Bits32 narrow
    cdef Bits64 wide, exponent
    cdef real e, m, series
    # x = 2^e·m with m in [√½, √2).
    if real is float:
        narrow.number = x
        narrow.bits -= 0x3f3504f3
        e = narrow.bits >> 23
        narrow.bits = (narrow.bits & 0x007fffff) + 0x3f3504f3
        m = narrow.number
    else:
        # e is read through the low bits of the number 2^52.
        wide.number = x
        exponent.bits = (wide.bits + 0x00095f619980c433ULL) >> 52
        wide.bits += 0x3ff0000000000000ULL - (exponent.bits << 52)
        exponent.bits |= 0x4330000000000000ULL
        e, m = exponent.number - 4503599627371519.0, wide.number
    cdef real s = (m - <real>1) / (m + <real>1)
    cdef real u = s * s
    if real is float:
        series = <real>2.88539129 + u * (<real>0.961470816 + u * <real>0.598973737)
    else:
        series = (
            cubic(u, 2.8853900817778513, 0.9617966941138101, 0.577077942238069, 0.41220926495046734)
            + (u * u) * (u * u) * (0.3199052088024659 + 0.2829068360110928 * u)
        )
    return e + s * series


cdef inline real vector_exp2(real x) noexcept nogil:
    """2^x for x ≤ 0, to a relative 1e-12 or 2e-7. It stops falling at 2^-1000 or 2^-100."""
    cdef Bits32 narrow_whole, narrow
    cdef Bits64 whole, wide
    # Adding this rounds x to a whole number, and leaves that number in the low bits.
    cdef real rounder = 12582912.0 if real is float else 6755399441055744.0
    x = larger(x, <real>(-100 if real is float else -1000))
    cdef real rounded = x + rounder
    cdef real f = x - (rounded - rounder)
    if real is float:
        narrow.number = cubic(f, 0.240222421, 0.0555073381, 0.00967151202, 0.00132647059)
        narrow.number = <real>1 + f * (<real>0.693146978 + f * narrow.number)
        narrow_whole.number = rounded
        narrow.bits += <int32_t>(<uint32_t>narrow_whole.bits << 23)
        return narrow.number
    else:
        wide.number = 1 + f * (
            cubic(
                f, 0.6931471805482116, 0.24022650698110692, 0.0555041093526824, 0.00961812861612128
            )
            + (f * f) * (f * f)
            * cubic(f, 1.33334548590006e-3, 1.54038254617e-4, 1.53091565439e-5, 1.3178934566e-6)
        )
        whole.number = rounded
        wide.bits += whole.bits << 52
        return wide.number
