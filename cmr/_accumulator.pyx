"""Free recall as a series of competitions between accumulators.

LANES lists race side by side, and scalar code runs only when a lane's competition ends. Each
candidate has a Race of its own, and all step on the same draws, which cost more than the step.
"""

from libc.math cimport ceil
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

from cmr._context cimport Context, Networks, Study, expect, recall, support
from cmr._kernels._lists cimport MAX_ROW, Lists, Parameters
from cmr._kernels._memory cimport reserve, zeros
from cmr._kernels._race cimport (
    FAR,
    MOST_DRIVE,
    NO_WINNER,
    RETURN_INHIBITED,
    Race,
    compete,
    lowest_lane,
    run_steps,
    set_drive,
    set_rates,
    set_up,
    step,
    steps_taken,
    winner,
)
from cmr._kernels._random cimport LANES, Streams, fill_normal, list_key, seed_lane, uniform
from cmr._kernels._vector cimport larger, smaller

import numpy as np


cdef enum:
    DRAWS_PER_ROUND = 192  # per lane: few enough to stay in the first-level cache
    DRAWS_PER_CHECKPOINT = 1 << 21  # per lane: some tens of milliseconds


cdef inline void set_recalled(Race* race, int lane, Py_ssize_t item, bint recalled) noexcept nogil:
    race.units[item].limit[lane] = 1 if recalled else 3e38


cdef inline float lowest_drive(Parameters* p) noexcept nogil:
    """Negative support counts as 0, except in the assignment."""
    return -FAR if p.equations else 0


cdef class Lanes:
    """Runs jobs through the lanes. A lane takes the next job once every candidate is done."""

    cdef const double[:, ::1] candidates
    cdef Py_ssize_t n_candidates, n_items
    cdef Race* races
    cdef uint64_t key
    cdef uint64_t keys[LANES]
    cdef Py_ssize_t jobs[LANES]
    cdef list memory

    def __init__(self, const double[:, ::1] candidates, Py_ssize_t n_items, uint64_t key):
        cdef Py_ssize_t c
        self.candidates = candidates
        self.n_candidates = candidates.shape[0]
        self.n_items = n_items
        self.key = key
        self.memory = []
        self.races = <Race*>zeros(self.memory, self.n_candidates * sizeof(Race))
        for c in range(self.n_candidates):
            set_up(&self.races[c], n_items, self.memory)

    cdef void begin(self, int lane) noexcept nogil:
        """Set keys[lane], and start each candidate's first competition of jobs[lane]."""

    cdef void end(self, Py_ssize_t candidate, int lane) noexcept nogil:
        """Record a competition that has ended."""

    cdef void resume(self, Py_ssize_t candidate, int lane) noexcept nogil:
        """After `end`, start the next competition if there is one."""

    cdef int run(self, const int64_t[::1] jobs, checkpoint) except -1:
        cdef Py_ssize_t steps = 2 * max(1, min(4, DRAWS_PER_ROUND // (2 * self.n_items)))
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
                    self.advance(draws, steps)
                    drawn += rows * self.n_candidates
                else:
                    break
                if drawn > DRAWS_PER_CHECKPOINT:
                    drawn = 0
                    with gil:
                        checkpoint()
        return 0

    cdef void advance(self, float* draws, Py_ssize_t steps) noexcept nogil:
        """One round of steps for every candidate."""
        cdef uint32_t lanes, ended, waiting = 0
        cdef Py_ssize_t c
        # A candidate resumes after the next has stepped, by when its tables have been fetched.
        for c in range(self.n_candidates + 1):
            ended = 0
            if c < self.n_candidates and self.races[c].running:
                ended = run_steps(&self.races[c], draws, steps, RETURN_INHIBITED, False)
            while waiting:
                self.resume(c - 1, lowest_lane(waiting))
                waiting &= waiting - 1
            lanes = waiting = ended
            while lanes:
                self.end(c, lowest_lane(lanes))
                lanes &= lanes - 1


cdef struct Progress:
    # One candidate's way through the list in one lane. A tick is dt after the start delay.
    Context* context
    double start_delay
    double ticks
    double last_tick
    Py_ssize_t count
    Py_ssize_t winner


cdef class FreeRecall(Lanes):
    """Simulates lists of one length. Job r is repeat r % repeats of list r // repeats."""

    cdef Lists lists
    cdef const double[::1] periods
    cdef void** networks  # one for each candidate, kept alive by `memory`
    cdef Progress* progress  # [candidate][lane]
    cdef const int16_t* first_positions[LANES]  # NULL unless the lane's list repeats a word
    cdef int64_t first_row, repeats
    cdef int16_t[:, :, ::1] recalls
    cdef double[:, :, ::1] times
    cdef bint timed

    cdef void begin(self, int lane) noexcept nogil:
        cdef Py_ssize_t c, item, index = self.jobs[lane] // self.repeats
        cdef double h, period = self.periods[index]
        cdef float scratch[MAX_ROW]
        cdef Progress* progress
        cdef Parameters own
        cdef Parameters* p
        self.keys[lane] = list_key(self.key, index, self.jobs[lane] % self.repeats)
        self.first_positions[lane] = self.lists.repeated_words(index)
        for c in range(self.n_candidates):
            p = self.lists.parameters(&self.candidates[c, 0], index, &own)
            h = p.dt / p.time_constant
            (<Networks>self.networks[c]).begin(lane, p, index, self.keys[lane], h)
            progress = &self.progress[c * LANES + lane]
            progress[0] = Progress(
                context=&(<Networks>self.networks[c]).contexts[lane],
                start_delay=p.start_delay,
                ticks=0,
                last_tick=last_tick(period, p.start_delay, p.dt),
                count=0,
                winner=NO_WINNER,
            )
            set_rates(&self.races[c], lane, p.leak, p.inhibition, p.noise, h)
            for item in range(self.n_items):
                set_recalled(&self.races[c], lane, item, False)
            self.search(c, lane, support(progress.context, scratch))

    cdef inline void search(self, Py_ssize_t c, int lane, float* drive) noexcept nogil:
        """Start a competition, if a win could still come within the recall period."""
        cdef Progress* progress = &self.progress[c * LANES + lane]
        cdef Parameters* p = <Parameters*>&self.candidates[c, 0]
        cdef double steps = smaller(p.max_steps, progress.last_tick - progress.ticks - 1)
        cdef const int16_t* first_positions = self.first_positions[lane]
        cdef Race* race = &self.races[c]
        cdef float lowest = lowest_drive(p)
        cdef Py_ssize_t item, n_words = self.n_items
        for item in range(self.n_items):
            set_drive(race, lane, item, smaller(larger(drive[item], lowest), MOST_DRIVE))
        if first_positions != NULL:
            for item in range(self.n_items):
                if first_positions[item] != item + 1:
                    set_drive(race, lane, item, -FAR)
                    n_words -= 1
        if steps >= 1 and progress.count < n_words:
            compete(race, lane, <int32_t>steps)

    cdef void end(self, Py_ssize_t c, int lane) noexcept nogil:
        cdef Progress* progress = &self.progress[c * LANES + lane]
        cdef Race* race = &self.races[c]
        cdef Py_ssize_t row = self.jobs[lane] - self.first_row, k = progress.count
        cdef Py_ssize_t item = winner(race, lane, uniform(self.keys[lane], k), RETURN_INHIBITED)
        cdef double dt = (<Parameters*>&self.candidates[c, 0]).dt
        progress.winner = item
        if item == NO_WINNER:
            return
        progress.ticks += steps_taken(race, lane) + 1
        progress.count += 1
        self.recalls[c, row, k] = item + 1
        if self.timed:
            self.times[c, row, k] = progress.start_delay + progress.ticks * dt
        set_recalled(race, lane, item, True)
        expect(progress.context, item, sizeof(float))

    cdef void resume(self, Py_ssize_t c, int lane) noexcept nogil:
        cdef Progress* progress = &self.progress[c * LANES + lane]
        cdef float scratch[MAX_ROW]
        if progress.winner != NO_WINNER:
            self.search(c, lane, recall(progress.context, progress.winner, scratch))


cdef inline double last_tick(double period, double start_delay, double dt) noexcept nogil:
    """The last tick that lies below the recall period."""
    if period <= start_delay or period - start_delay > 1e15 * dt:
        return 0 if period <= start_delay else 1e15
    cdef double tick = ceil((period - start_delay) / dt), back = 1
    # Rounding can put a tick at the period: one, or many if dt is lost beside the delay.
    while tick > 0 and start_delay + tick * dt >= period:
        tick -= back
        back *= 2
    return tick


def simulate(
    const double[:, ::1] candidates,
    given,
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
    cdef FreeRecall lanes = FreeRecall(candidates, n_items, key)
    cdef Lists lists = Lists(given, n_items)
    cdef Study study = Study(lists, sizeof(float), (<Parameters*>&candidates[0, 0]).equations != 0)
    cdef Networks networks
    cdef Py_ssize_t c
    lanes.lists = lists
    lanes.periods = given.periods
    lanes.first_row = first_row
    lanes.repeats = repeats
    lanes.recalls = recalls
    lanes.times = times
    lanes.timed = times is not None
    lanes.progress = <Progress*>reserve(lanes.memory, lanes.n_candidates * LANES * sizeof(Progress))
    lanes.networks = <void**>reserve(lanes.memory, lanes.n_candidates * sizeof(void*))
    for c in range(lanes.n_candidates):
        networks = Networks(study, min(<Py_ssize_t>LANES, rows.shape[0]))
        networks.use(&candidates[c, 0])
        lanes.memory.append(networks)
        lanes.networks[c] = <void*>networks
    lanes.run(rows, checkpoint)


cdef class Competitions(Lanes):
    """Runs one competition per row of given supports."""

    cdef const double[:, ::1] supports
    cdef const uint8_t[:, ::1] recalled
    cdef int64_t[::1] winners, steps

    cdef void begin(self, int lane) noexcept nogil:
        cdef Py_ssize_t item, row = self.jobs[lane]
        cdef Parameters* p = <Parameters*>&self.candidates[0, 0]
        cdef double drive, h = p.dt / p.time_constant, lowest = lowest_drive(p)
        self.keys[lane] = list_key(self.key, row, 0)
        set_rates(self.races, lane, p.leak, p.inhibition, p.noise, h)
        for item in range(self.n_items):
            drive = smaller(larger(self.supports[row, item] * h, lowest), <double>MOST_DRIVE)
            set_drive(self.races, lane, item, drive)
            set_recalled(self.races, lane, item, self.recalled[row, item])
        compete(self.races, lane, <int32_t>p.max_steps)

    cdef void end(self, Py_ssize_t candidate, int lane) noexcept nogil:
        cdef double draw = uniform(self.keys[lane], 0)
        self.winners[self.jobs[lane]] = 1 + winner(self.races, lane, draw, RETURN_INHIBITED)
        self.steps[self.jobs[lane]] = steps_taken(self.races, lane)


def accumulate(candidates, supports, recalled, rows, key, winners, steps, checkpoint):
    """Write the winner's position (0 for none) and the steps taken, for each of `rows`."""
    cdef Competitions lanes = Competitions(candidates, supports.shape[1], key)
    lanes.supports = supports
    lanes.recalled = recalled
    lanes.winners = winners
    lanes.steps = steps
    lanes.run(rows, checkpoint)


def replay(candidates, supports, recalled, const float[:, ::1] draws):
    """x after each step of one competition on given draws[step, item], until it or they end."""
    cdef Py_ssize_t item, k = 0, n = draws.shape[1]
    cdef Competitions lanes = Competitions(candidates, n, 0)
    cdef float[:, ::1] z = np.zeros((n, LANES), dtype=np.float32)
    cdef float[:, ::1] path = np.empty_like(draws)
    cdef uint32_t ended = 0
    lanes.supports = supports
    lanes.recalled = recalled
    lanes.begin(0)
    while k < draws.shape[0] and not ended:
        for item in range(n):
            z[item, 0] = draws[k, item]
        ended = step(lanes.races, &z[0, 0], RETURN_INHIBITED)
        for item in range(n):
            path[k, item] = lanes.races.units[item].x[0]
        k += 1
    return np.array(path[:k])
