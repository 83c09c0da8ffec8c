# Leaky competing accumulators. With h = dt/τ and standard normal draws z, a step is
#
#     x_i ← max(0, x_i + (a_i − κ·x_i − λ·Σ_{k≠i} x_k)·h + η·√h·z_i)
#
# A Race holds LANES independent competitions, each with rates of its own. Every operation of a step
# is then one vector instruction, and the sum for inhibition needs no horizontal add.

from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint32_t

from cmr._kernels._memory cimport zeros
from cmr._kernels._random cimport LANES
from cmr._kernels._vector cimport Bits32, floats, larger, not_negative, smaller


cdef extern from *:
    """
    #define CMR_FAR 1e18f
    #define CMR_MOST_DRIVE 1e15f
    static const uint32_t cmr_lane_bit[16] = {
        1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    """
    const float FAR "CMR_FAR"  # the largest rate, and far past any drive
    const float MOST_DRIVE "CMR_MOST_DRIVE"  # so that a sum of drives times FAR stays finite
    const uint32_t* LANE_BIT "cmr_lane_bit"

cdef enum:
    NO_WINNER = -1

cdef enum Rule:
    THRESHOLDS  # a unit wins at its own `limit`
    RETURN_INHIBITED  # a unit wins at 1, but one that reaches its `limit` is set back to 0.95

cdef struct Unit:
    float x[LANES]
    float drive[LANES]  # a·h; -FAR keeps a unit out of the competition
    float limit[LANES]

cdef struct Race:
    float leak[LANES]  # κ·h
    float inhibition[LANES]  # λ·h
    float noise[LANES]  # η·√h
    float total[LANES]  # Σx
    float steps_left[LANES]  # exact, as there are fewer than 2^24
    float steps_allowed[LANES]
    int32_t n_crossed[LANES]  # units at threshold, in a lane that has just ended
    int32_t last_crossed[LANES]
    Unit* units
    Py_ssize_t n_units
    uint32_t running  # a bit per lane
    uint32_t[11] padding  # to a whole cache line, for arrays of races


cdef inline int set_up(Race* race, Py_ssize_t n_units, list memory) except -1:
    """Give a cleared Race its units."""
    race.units = <Unit*>zeros(memory, n_units * sizeof(Unit))
    race.n_units = n_units
    return 0


cdef inline void set_rates(
    Race* race, int lane, double leak, double inhibition, double noise, double h
) noexcept nogil:
    race.leak[lane] = smaller(leak * h, <double>FAR)
    race.inhibition[lane] = smaller(inhibition * h, <double>FAR)
    race.noise[lane] = smaller(noise * sqrt(h), <double>MOST_DRIVE)


cdef inline void set_drive(Race* race, int lane, Py_ssize_t unit, float drive) noexcept nogil:
    """Put a unit at rest, with drive a·h."""
    race.units[unit].x[lane] = 0
    race.units[unit].drive[lane] = drive


cdef inline void compete(Race* race, int lane, int32_t max_steps) noexcept nogil:
    """Start a competition of at most max_steps ≥ 1, once every unit has had `set_drive`."""
    race.total[lane] = 0
    race.steps_left[lane] = race.steps_allowed[lane] = max_steps
    race.running |= 1U << lane


cdef inline bint has_crossed(Unit* unit, Py_ssize_t lane, Rule rule) noexcept nogil:
    return unit.x[lane] >= (unit.limit[lane] if rule == THRESHOLDS else <float>1)


cdef inline void find_crossed(Race* race, Rule rule) noexcept nogil:
    cdef int32_t count[LANES]
    cdef int32_t last[LANES]
    cdef int32_t k, crossed
    cdef Unit* unit = race.units
    cdef Py_ssize_t lane
    for lane in range(LANES):
        count[lane] = 0
        last[lane] = NO_WINNER
    for k in range(<int32_t>race.n_units):
        for lane in range(LANES):
            crossed = has_crossed(unit, lane, rule)
            count[lane] += crossed
            last[lane] = k if crossed else last[lane]
        unit += 1
    for lane in range(LANES):
        race.n_crossed[lane] = count[lane]
        race.last_crossed[lane] = last[lane]


cdef inline uint32_t run_steps(
    Race* race, floats z, Py_ssize_t steps, Rule rule, bint alike
) noexcept nogil:
    """Take some steps on draws z[step][unit][lane], or all on lane 0's if `alike`.

    `rule` and `alike` must be constants.

    A lane whose competition ends stands still for the rest of them, so that no step has a branch.
    Returns a bit for each such lane, which is then no longer running.
    """
    cdef float leak[LANES]
    cdef float inhibition[LANES]
    cdef float noise[LANES]
    cdef float before[LANES]
    cdef float total[LANES]
    cdef float peak[LANES]
    cdef float live[LANES]  # 1 or 0
    cdef float steps_left[LANES]
    cdef float x, change, goal = 1 if rule == RETURN_INHIBITED else 0
    cdef Unit* unit
    cdef Py_ssize_t _, _unit, lane, n_units = race.n_units
    cdef uint32_t ended = 0, running = race.running
    # Local copies cannot overlap the units, so the compiler keeps them in registers.
    for lane in range(LANES):
        leak[lane] = race.leak[lane]
        inhibition[lane] = race.inhibition[lane]
        noise[lane] = race.noise[lane]
        total[lane] = race.total[lane]
        steps_left[lane] = race.steps_left[lane]
        live[lane] = <float>1 if running & LANE_BIT[lane] else <float>0
    for _ in range(steps):
        for lane in range(LANES):
            before[lane] = total[lane]
            total[lane] = 0
            peak[lane] = -1
        unit = race.units
        for _unit in range(n_units):
            for lane in range(LANES):
                x = unit.x[lane]
                change = unit.drive[lane] + noise[lane] * z[0 if alike else lane]
                change -= leak[lane] * x
                # Taking x_i from the total first is exact for a lone unit, at any inhibition.
                change -= inhibition[lane] * (before[lane] - x)
                x += live[lane] * change
                if rule == RETURN_INHIBITED:
                    x = <float>0.95 if x >= unit.limit[lane] else not_negative(x)
                    peak[lane] = larger(x, peak[lane])
                else:
                    peak[lane] = larger(x - unit.limit[lane], peak[lane])
                    x = not_negative(x)
                unit.x[lane] = x
                total[lane] += x
            unit += 1
            z += LANES
        for lane in range(LANES):
            steps_left[lane] -= live[lane]
            live[lane] = smaller(live[lane], steps_left[lane]) if peak[lane] < goal else <float>0
    for lane in range(LANES):
        race.total[lane] = total[lane]
        race.steps_left[lane] = steps_left[lane]
        ended |= LANE_BIT[lane] & -(live[lane] == 0)
    ended &= running
    race.running = running & ~ended
    if ended:
        find_crossed(race, rule)
    return ended


cdef inline uint32_t step(Race* race, floats z, Rule rule) noexcept nogil:
    return run_steps(race, z, 1, rule, False)


cdef inline int32_t steps_taken(Race* race, int lane) noexcept nogil:
    return <int32_t>(race.steps_allowed[lane] - race.steps_left[lane])


cdef inline Py_ssize_t winner(Race* race, int lane, double draw, Rule rule) noexcept nogil:
    """For a lane that has just ended: a unit at threshold by a uniform draw, or NO_WINNER."""
    cdef Py_ssize_t k = race.last_crossed[lane]
    cdef Py_ssize_t passed = <Py_ssize_t>(draw * race.n_crossed[lane])
    while passed:
        k -= 1
        passed -= has_crossed(&race.units[k], lane, rule)
    return k


cdef inline int lowest_lane(uint32_t lanes) noexcept nogil:
    """The lowest of some lanes, given as bits."""
    cdef Bits32 power
    power.number = <float><int32_t>(lanes & (~lanes + 1))
    return (power.bits >> 23) - 127
