"""The leaky competing accumulators, and free recall as a series of their competitions.

LANES lists race side by side, so every operation of a step is one vector instruction and the sum
for inhibition needs no horizontal add. Scalar code runs only when a lane's competition ends.
Several candidate parameter sets race on the same draws, which cost more than the step itself.
"""

from libc.math cimport ceil, fabs, sqrt
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from cmr._context cimport Context, Networks, Parameters, Study, recall, support
from cmr._memory cimport reserve
from cmr._random cimport LANES, Streams, fill_normal, list_key, seed_lane, uniform
from cmr._vector cimport Bits32, floats, larger, not_negative, smaller

import numpy as np


cdef enum:
    NO_WINNER = -1
    DRAWS_PER_ROUND = 192  # per lane: few enough to stay in the first-level cache
    DRAWS_PER_CHECKPOINT = 1 << 21  # per lane: some tens of milliseconds

cdef double FAR = 1e30  # far past threshold, yet sums of it stay finite

cdef uint32_t[LANES] LANE_BIT = [1 << lane for lane in range(LANES)]

cdef struct Unit:
    float x[LANES]
    float drive[LANES]  # max(a, 0)·h
    float ceiling[LANES]  # where inhibition of return sets in: 1 once recalled, else never

cdef struct Race:
    Unit* units
    Py_ssize_t n_items
    double h
    double lowest_drive  # 0, unless the equations leave negative support unclipped
    float persistence  # 1 - (κ - λ)·h: inhibition is by the total, so an item's own is given back
    float inhibition  # λ·h
    float noise  # η·√h
    float total[LANES]
    int32_t steps_left[LANES]
    int32_t steps_allowed[LANES]
    uint32_t running  # a bit per lane


cdef inline uint32_t step(Race* race, floats z) noexcept nogil:
    """Advance every lane on draws z[item][lane]. Returns a bit per lane whose competition ended."""
    cdef float inhibition[LANES]
    cdef float total[LANES]
    cdef float peak[LANES]
    cdef float x, persistence = race.persistence, noise = race.noise
    cdef Unit* unit
    cdef Py_ssize_t item, lane
    cdef uint32_t ended = 0
    for lane in range(LANES):
        inhibition[lane] = race.inhibition * race.total[lane]
        total[lane] = 0
        peak[lane] = 0
    for item in range(race.n_items):
        unit = &race.units[item]
        for lane in range(LANES):
            x = unit.drive[lane] + noise * z[item * LANES + lane]
            x += persistence * unit.x[lane]
            x = not_negative(x - inhibition[lane])
            x = <float>0.95 if x >= unit.ceiling[lane] else x
            unit.x[lane] = x
            total[lane] += x
            peak[lane] = larger(x, peak[lane])
    for lane in range(LANES):
        race.total[lane] = total[lane]
        race.steps_left[lane] -= 1
        ended |= LANE_BIT[lane] & -((peak[lane] >= <float>1) | (race.steps_left[lane] == 0))
    return ended & race.running


cdef int set_up(Race* race, Parameters* p, Py_ssize_t n_items, list memory) except -1:
    memset(race, 0, sizeof(Race))
    race.units = <Unit*>reserve(memory, n_items * sizeof(Unit))
    memset(race.units, 0, n_items * sizeof(Unit))
    race.n_items = n_items
    race.h = p.dt / p.time_constant
    race.lowest_drive = -FAR if p.equations else 0
    race.inhibition = smaller(p.inhibition * race.h, FAR)
    race.persistence = 1 - smaller(p.leak * race.h, FAR) + race.inhibition
    race.noise = smaller(p.noise * sqrt(race.h), FAR)
    return 0


cdef inline void set_support(Race* race, int lane, Py_ssize_t item, double a) noexcept nogil:
    cdef double drive = larger(race.lowest_drive, smaller(a * race.h, FAR))
    race.units[item].x[lane] = 0
    # Dropping what is too small to matter keeps denormal numbers, which are slow, out of the step.
    race.units[item].drive[lane] = drive if fabs(drive) > 1e-30 else 0


cdef inline void set_recalled(Race* race, int lane, Py_ssize_t item, bint recalled) noexcept nogil:
    race.units[item].ceiling[lane] = 1 if recalled else 3e38


cdef inline void compete(Race* race, int lane, int32_t max_steps) noexcept nogil:
    race.total[lane] = 0
    race.steps_left[lane] = race.steps_allowed[lane] = max_steps
    race.running |= 1U << lane


cdef inline Py_ssize_t winner(Race* race, int lane, double draw, int32_t* crossed) noexcept nogil:
    """One of the items at threshold, picked by a uniform draw."""
    cdef Py_ssize_t item, count = 0
    for item in range(race.n_items):
        crossed[count] = item
        count += race.units[item].x[lane] >= 1
    return crossed[<Py_ssize_t>(draw * count)] if count else NO_WINNER


cdef inline int lowest_lane(uint32_t lanes) noexcept nogil:
    cdef Bits32 power
    power.number = <float><int32_t>(lanes & (~lanes + 1))
    return (power.bits >> 23) - 127


cdef class Lanes:
    """Runs jobs through the lanes. A lane takes the next job once every candidate is done."""

    cdef const double[:, ::1] parameters
    cdef Py_ssize_t n_candidates, n_items
    cdef Race* races
    cdef int32_t* crossed
    cdef uint64_t key
    cdef uint64_t keys[LANES]
    cdef Py_ssize_t jobs[LANES]
    cdef list memory

    def __init__(self, const double[:, ::1] parameters, Py_ssize_t n_items, uint64_t key):
        cdef Py_ssize_t c
        self.parameters = parameters
        self.n_candidates = parameters.shape[0]
        self.n_items = n_items
        self.key = key
        self.memory = []
        self.races = <Race*>reserve(self.memory, self.n_candidates * sizeof(Race))
        self.crossed = <int32_t*>reserve(self.memory, n_items * sizeof(int32_t))
        for c in range(self.n_candidates):
            set_up(&self.races[c], <Parameters*>&parameters[c, 0], n_items, self.memory)

    cdef void begin(self, int lane) noexcept nogil:
        """Set keys[lane], and start each candidate's first competition of jobs[lane]."""

    cdef void end(self, Py_ssize_t candidate, int lane, int32_t steps) noexcept nogil:
        """Record a competition that has ended, and start the next if there is one."""

    cdef int run(self, const int64_t[::1] jobs, checkpoint) except -1:
        cdef Py_ssize_t steps = 2 * max(1, DRAWS_PER_ROUND // (2 * self.n_items))
        cdef Py_ssize_t c, taken = 0, drawn = 0, rows = steps * self.n_items
        cdef float* draws = <float*>reserve(self.memory, rows * LANES * sizeof(float))
        cdef Streams streams
        cdef uint32_t busy
        cdef int lane
        memset(&streams, 0, sizeof(Streams))
        with nogil:
            while True:
                busy = 0
                for c in range(self.n_candidates):
                    busy |= self.races[c].running
                if busy != (1U << LANES) - 1 and taken < jobs.shape[0]:
                    lane = lowest_lane(~busy)
                    self.jobs[lane] = jobs[taken]
                    taken += 1
                    self.begin(lane)
                    seed_lane(&streams, lane, self.keys[lane])
                    drawn += self.n_items * self.n_items * self.n_candidates  # what study costs
                elif busy:
                    fill_normal(&streams, draws, rows)
                    for c in range(self.n_candidates):
                        self.advance(c, draws, steps)
                    drawn += rows * self.n_candidates
                else:
                    break
                if drawn > DRAWS_PER_CHECKPOINT:
                    drawn = 0
                    with gil:
                        checkpoint()
        return 0

    cdef inline void advance(self, Py_ssize_t c, float* draws, Py_ssize_t steps) noexcept nogil:
        cdef Race* race = &self.races[c]
        cdef uint32_t ended
        cdef int lane
        while steps and race.running:
            ended = step(race, draws)
            draws += self.n_items * LANES
            steps -= 1
            while ended:
                lane = lowest_lane(ended)
                ended &= ended - 1
                race.running &= ~(1U << lane)
                self.end(c, lane, race.steps_allowed[lane] - race.steps_left[lane])


cdef struct Recaller:
    # One candidate's progress through the list in each lane. The clock counts in units of dt.
    void* networks
    double last_tick
    double clock[LANES]
    int32_t count[LANES]


cdef class FreeRecall(Lanes):
    """Simulates lists of one length. Job r is repeat r % repeats of list r // repeats."""

    cdef Recaller* recallers
    cdef int64_t first_row, repeats
    cdef int16_t[:, :, ::1] recalls
    cdef double[:, :, ::1] times
    cdef bint timed

    cdef void begin(self, int lane) noexcept nogil:
        cdef Py_ssize_t c, item, index = self.jobs[lane] // self.repeats
        self.keys[lane] = list_key(self.key, index, self.jobs[lane] % self.repeats)
        for c in range(self.n_candidates):
            (<Networks>self.recallers[c].networks).begin(lane, index)
            self.recallers[c].clock[lane] = 0
            self.recallers[c].count[lane] = 0
            for item in range(self.n_items):
                set_recalled(&self.races[c], lane, item, False)
            self.search(c, lane)

    cdef inline void search(self, Py_ssize_t c, int lane) noexcept nogil:
        """Start a competition, if a win could still come within the recall period."""
        cdef Recaller* recaller = &self.recallers[c]
        cdef Context* context = &(<Networks>recaller.networks).contexts[lane]
        cdef Parameters* p = <Parameters*>&self.parameters[c, 0]
        cdef double steps = smaller(p.max_steps, recaller.last_tick - recaller.clock[lane] - 1)
        cdef Race* race = &self.races[c]
        cdef Py_ssize_t item
        if steps >= 1:
            for item in range(self.n_items):
                set_support(race, lane, item, support(context, item))
            compete(race, lane, <int32_t>steps)

    cdef void end(self, Py_ssize_t c, int lane, int32_t steps) noexcept nogil:
        cdef Recaller* recaller = &self.recallers[c]
        cdef Py_ssize_t row = self.jobs[lane] - self.first_row, k = recaller.count[lane]
        cdef Py_ssize_t item = winner(
            &self.races[c], lane, uniform(self.keys[lane], k), self.crossed
        )
        if item == NO_WINNER:
            return
        recaller.clock[lane] += steps + 1
        recaller.count[lane] += 1
        self.recalls[c, row, k] = item + 1
        if self.timed:
            self.times[c, row, k] = (
                recaller.clock[lane] * (<Parameters*>&self.parameters[c, 0]).dt
            )
        if k + 1 < self.n_items:
            set_recalled(&self.races[c], lane, item, True)
            recall(&(<Networks>recaller.networks).contexts[lane], item)
            self.search(c, lane)


cdef double last_tick(period, double dt) except? -1:
    """The last multiple of dt that lies below the recall period."""
    if period is None or period / dt > 1e15:
        return 1e15
    cdef double limit = period, tick = ceil(limit / dt)
    while tick * dt >= limit:
        tick -= 1
    return tick


def simulate(
    const double[:, ::1] parameters,
    lists,
    Py_ssize_t n_items,
    const int64_t[::1] rows,
    int64_t first_row,
    int64_t repeats,
    uint64_t key,
    int16_t[:, :, ::1] recalls,
    double[:, :, ::1] times,
    checkpoint,
):
    """Write each candidate's recalls of `rows` to recalls[candidate, row - first_row]."""
    cdef FreeRecall lanes = FreeRecall(parameters, n_items, key)
    cdef Study study = Study(lists, n_items)
    cdef Networks networks
    cdef Parameters* p
    cdef Py_ssize_t c
    lanes.first_row = first_row
    lanes.repeats = repeats
    lanes.recalls = recalls
    lanes.times = times
    lanes.timed = times is not None
    lanes.recallers = <Recaller*>reserve(lanes.memory, lanes.n_candidates * sizeof(Recaller))
    for c in range(lanes.n_candidates):
        p = <Parameters*>&parameters[c, 0]
        networks = Networks(study, min(<Py_ssize_t>LANES, rows.shape[0]))
        networks.use(p)
        lanes.memory.append(networks)
        lanes.recallers[c].networks = <void*>networks
        lanes.recallers[c].last_tick = last_tick(lists.recall_period, p.dt)
    lanes.run(rows, checkpoint)


cdef class Competitions(Lanes):
    """Runs one competition per row of given supports."""

    cdef const double[:, ::1] supports
    cdef const uint8_t[:, ::1] recalled
    cdef int64_t[::1] winners, steps

    cdef void begin(self, int lane) noexcept nogil:
        cdef Py_ssize_t item, row = self.jobs[lane]
        self.keys[lane] = list_key(self.key, row, 0)
        for item in range(self.n_items):
            set_support(self.races, lane, item, self.supports[row, item])
            set_recalled(self.races, lane, item, self.recalled[row, item])
        compete(self.races, lane, <int32_t>(<Parameters*>&self.parameters[0, 0]).max_steps)

    cdef void end(self, Py_ssize_t candidate, int lane, int32_t steps) noexcept nogil:
        cdef double draw = uniform(self.keys[lane], 0)
        self.winners[self.jobs[lane]] = 1 + winner(self.races, lane, draw, self.crossed)
        self.steps[self.jobs[lane]] = steps


def accumulate(parameters, supports, recalled, rows, key, winners, steps, checkpoint):
    """Write the winner's position (0 for none) and the steps taken, for each of `rows`."""
    cdef Competitions lanes = Competitions(parameters, supports.shape[1], key)
    lanes.supports = supports
    lanes.recalled = recalled
    lanes.winners = winners
    lanes.steps = steps
    lanes.run(rows, checkpoint)


def replay(parameters, supports, recalled, const float[:, ::1] draws):
    """x after each step of one competition on given draws[step, item], until it or they end."""
    cdef Py_ssize_t item, k = 0, n = draws.shape[1]
    cdef Competitions lanes = Competitions(parameters, n, 0)
    cdef float[:, ::1] z = np.zeros((n, LANES), dtype=np.float32)
    cdef float[:, ::1] path = np.empty_like(draws)
    cdef uint32_t ended = 0
    lanes.supports = supports
    lanes.recalled = recalled
    lanes.begin(0)
    while k < draws.shape[0] and not ended:
        for item in range(n):
            z[item, 0] = draws[k, item]
        ended = step(lanes.races, &z[0, 0])
        for item in range(n):
            path[k, item] = lanes.races.units[item].x[0]
        k += 1
    return np.array(path[:k])
