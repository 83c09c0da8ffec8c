"""Standard normal draws for LANES independent streams at once, by Box and Muller's method."""

from libc.stdint cimport int32_t, uint32_t, uint64_t

from cmr._vector cimport Bits32, cubic, floats

import numpy as np


cdef extern from "<math.h>" nogil:
    float sqrtf(float)

cdef enum:
    PAIRS = 16  # per pass, so that the scratch arrays stay in the first-level cache


cdef void seed_lane(Streams* streams, int lane, uint64_t key) noexcept nogil:
    cdef int word
    for word in range(4):
        streams.state[word][lane] = <uint32_t>(hashed(key, word // 2) >> (32 * (word % 2)))


cdef inline uint32_t next_bits(Streams* streams, int lane) noexcept nogil:
    cdef uint32_t a = streams.state[0][lane]
    cdef uint32_t b = streams.state[1][lane]
    cdef uint32_t c = streams.state[2][lane] ^ a
    cdef uint32_t d = streams.state[3][lane]
    cdef uint32_t result = a + d
    d ^= b
    streams.state[0][lane] = a ^ d
    streams.state[1][lane] = b ^ c
    streams.state[2][lane] = c ^ (b << 9)
    streams.state[3][lane] = (d << 11) | (d >> 21)
    return result


cdef inline float squared_radius(uint32_t bits) noexcept nogil:
    """-2·ln(u) for u = (bits/2 | 1) / 2^31, which reaches 6.5 standard deviations."""
    cdef Bits32 u
    u.number = <float><int32_t>((bits >> 1) | 1)
    # u = 2^e·(1 + t) with 1 + t in [√½, √2).
    cdef int32_t e = (u.bits - 0x4eb504f3) >> 23
    u.bits = ((u.bits - 0x4eb504f3) & 0x007fffff) + 0x3f3504f3
    cdef float t = u.number - <float>1
    cdef float series = (
        cubic(t, -1.99999984, 1.00000689, -0.66671215, 0.49943119)
        + (t * t) * (t * t) * cubic(t, -0.39768485, 0.34424892, -0.32676186, 0.20757167)
    )
    return t * series - <float>1.38629436 * <float>e


cdef inline void place_on_circle(
    float radius, uint32_t bits, float* first, float* second
) noexcept nogil:
    """The top bit picks a half of the circle, and the rest an angle of x·π/2 within it."""
    cdef Bits32 signed_radius
    signed_radius.number = radius
    signed_radius.bits |= <int32_t>(bits & 0x80000000U)
    cdef float x = <float><int32_t>(bits << 1) * <float>(1.0 / 2147483648.0)
    cdef float u = x * x
    first[0] = signed_radius.number * x * (
        <float>1.57079632 + u * cubic(u, -0.64596376, 0.07968993, -0.00467416, 0.00015168)
    )
    second[0] = signed_radius.number * (
        <float>0.99999995 + u * cubic(u, -1.23369821, 0.25365074, -0.02081063, 0.00085819)
    )


cdef void fill_normal(Streams* streams, floats draws, int rows) noexcept nogil:
    """Fill draws[rows][LANES]. `rows` must be even."""
    cdef Streams local = streams[0]
    cdef uint32_t radius_bits[PAIRS][LANES]
    cdef uint32_t angle_bits[PAIRS][LANES]
    cdef float squared[PAIRS][LANES]
    cdef Py_ssize_t pairs, pair, lane
    while rows > 0:
        pairs = min(rows // 2, <int>PAIRS)
        # Three short loops, because the processor overlaps their rounds better than one long one's.
        for pair in range(pairs):
            for lane in range(LANES):
                radius_bits[pair][lane] = next_bits(&local, lane)
                angle_bits[pair][lane] = next_bits(&local, lane)
        for pair in range(pairs):
            for lane in range(LANES):
                squared[pair][lane] = squared_radius(radius_bits[pair][lane])
        for pair in range(pairs):
            for lane in range(LANES):
                place_on_circle(
                    sqrtf(squared[pair][lane]),
                    angle_bits[pair][lane],
                    &draws[lane],
                    &draws[LANES + lane],
                )
            draws += 2 * LANES
        rows -= 2 * pairs
    streams[0] = local


def normal_draws(uint64_t key, int pairs):
    """The first 2·pairs draws that simulations give to each of the first LANES lists."""
    draws = np.empty((2 * pairs, LANES), dtype=np.float32)
    cdef float[:, ::1] view = draws
    cdef Streams streams
    cdef int lane
    for lane in range(LANES):
        seed_lane(&streams, lane, list_key(key, lane, 0))
    fill_normal(&streams, &view[0, 0], 2 * pairs)
    return draws
