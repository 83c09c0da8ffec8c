"""The choice rule: recall by Luce's ratio of supports, with a probability of stopping.

A batch of lists make their k-th choices together. Each choice waits for the one before it, so
working on many lists in turn keeps the processor busy. Vectors run along a list's items.
"""

from libc.math cimport M_LN2, fabs, log
from libc.stdint cimport int16_t, int32_t, int64_t, uint64_t

from cmr._context cimport Context, Networks, Study, drift_sources, recall, support
from cmr._kernels._drift cimport blend_into, retention_at, slack_of
from cmr._kernels._lists cimport (
    LOGISTIC,
    MAX_ROW,
    OBSERVED,
    POSITIONAL,
    SUPPORT_RATIO,
    Lists,
    Parameters,
)
from cmr._kernels._memory cimport reserve, zeros
from cmr._kernels._random cimport list_key, uniform
from cmr._kernels._vector cimport (
    doubles,
    larger,
    padded,
    real,
    reals,
    smaller,
    vector_exp2,
    vector_log2,
)
from cmr._kernels._weights cimport (
    WIDTH,
    join_lines,
    mask_row,
    pick,
    reduce_rows,
    sensitivity_of,
    take_logs,
    weigh_rows,
)

import numpy as np


cdef enum:
    BATCH = 32
    CACHED = 8192  # pairs of items in the tables of a batch
    WORK_PER_CHECKPOINT = 1 << 22  # in pairs of items: some milliseconds

cdef double LOG_ZERO = -1e300  # kernels are compiled for finite numbers only
IMPOSSIBLE = LOG_ZERO / 2  # log-likelihoods below this stand for minus infinity

include "_stopping.pxi"


cdef Py_ssize_t tables_at_once(Lists lists) noexcept:
    """Fewer for long lists, whose tables would not stay in the cache."""
    cdef Py_ssize_t pairs = lists.n_items * lists.n_items * (1 + lists.has_features)
    return min(<Py_ssize_t>BATCH, max(4, CACHED // pairs))


cdef inline Py_ssize_t mark_available(
    Lists lists, Py_ssize_t index, real* available
) noexcept nogil:
    """1 at the first position of each word of a list, and otherwise 0. Returns how many words."""
    cdef const int16_t* first_positions = lists.repeated_words(index)
    cdef int i, n = lists.n_items, n_words = n
    for i in range(<int>padded(n, sizeof(real))):
        available[i] = 1 if i < n else 0
    if first_positions != NULL:
        for i in range(n):
            available[i] = first_positions[i] == i + 1
            n_words -= first_positions[i] != i + 1
    return n_words


cdef class Sampler:
    """Draws recalls of lists of one length. Row r is repeat r % repeats of list r // repeats."""

    cdef Lists lists
    cdef Networks networks
    cdef Parameters* settings  # the candidate, for what all its lists share
    cdef const int32_t[::1] counts  # by list, the most recalls
    cdef Py_ssize_t n_items, size, batch, n_lanes, work
    cdef int64_t first_row, repeats
    cdef uint64_t key
    cdef list memory

    # By lane.
    cdef int64_t index[BATCH]
    cdef uint64_t keys[BATCH]
    cdef int16_t* sequence[BATCH]
    cdef double sensitivity[BATCH]
    cdef StopRule rules[BATCH]
    cdef double floors[BATCH]
    cdef double exponents[BATCH]
    cdef double n_available[BATCH]
    cdef double reached[BATCH]  # the probability of having come so far
    cdef double patience[BATCH]  # recall stops when `reached` falls to this uniform draw
    cdef double* support[BATCH]  # which recall updates in place
    cdef double* scratch  # [lane][item]
    cdef double* available  # [lane][item], 1 or 0

    # By place among the lanes that go on recalling.
    cdef Py_ssize_t n_active
    cdef Py_ssize_t active[BATCH]
    cdef double* is_open  # [place][item], the rows of `available`
    cdef double* masked  # [place][item]
    cdef double* weights  # [place][item]
    cdef double* sums  # [place][WIDTH]

    def __init__(
        self, const double[:, ::1] candidates, given, Py_ssize_t n_items, Py_ssize_t n_rows
    ):
        cdef bint assignment = (<Parameters*>&candidates[0, 0]).equations != 0
        self.lists = Lists(given, n_items)
        self.counts = given.most_recalls
        self.n_items = n_items
        self.size = padded(n_items, sizeof(double))
        self.batch = max(1, min(n_rows, tables_at_once(self.lists)))
        self.networks = Networks(Study(self.lists, sizeof(double), assignment), self.batch)
        self.memory = []
        cdef Py_ssize_t block = padded(self.batch, sizeof(double)) * self.size
        self.scratch = <double*>zeros(self.memory, 5 * block * sizeof(double))
        self.available, self.is_open = self.scratch + block, self.scratch + 2 * block
        self.masked, self.weights = self.scratch + 3 * block, self.scratch + 4 * block
        self.sums = <double*>reserve(self.memory, BATCH * WIDTH * sizeof(double))

    cdef int run(
        self, const double* candidate, const int64_t[::1] rows, int16_t[:, ::1] recalls, checkpoint
    ) except -1 nogil:
        cdef Py_ssize_t k, lane, taken = 0
        self.settings = <Parameters*>candidate
        self.networks.use(candidate)
        while taken < rows.shape[0]:
            self.n_active = self.n_lanes = min(self.batch, rows.shape[0] - taken)
            for lane in range(self.n_lanes):
                self.begin(lane, rows[taken + lane])
                self.sequence[lane] = &recalls[rows[taken + lane] - self.first_row, 0]
            for k in range(self.n_items):
                self.drop_stopped(k)
                if not self.n_active:
                    break
                self.weigh()
                self.choose(k)
            taken += self.n_lanes
            self.work += self.n_lanes * self.n_items * self.n_items
            if self.work > WORK_PER_CHECKPOINT:
                self.work = 0
                with gil:
                    checkpoint()
        return 0

    cdef void begin(self, Py_ssize_t lane, int64_t row) noexcept nogil:
        cdef Py_ssize_t index = row // self.repeats, first = lane * self.size
        cdef Parameters own
        cdef Parameters* p = self.lists.parameters(<double*>self.settings, index, &own)
        self.networks.begin(lane, p, index, 0, 1)
        self.support[lane] = support(&self.networks.contexts[lane], self.scratch + first)
        self.n_available[lane] = mark_available(self.lists, index, self.available + first)
        self.active[lane], self.index[lane] = lane, index
        self.sensitivity[lane] = sensitivity_of(p)
        if lane and not self.lists.varies_by_list:
            self.rules[lane] = self.rules[0]
        else:
            self.rules[lane] = stop_rule(p, self.n_items)
        self.floors[lane] = self.rules[lane].floor
        self.keys[lane] = list_key(self.key, index, row - index * self.repeats)
        self.patience[lane] = uniform(self.keys[lane], 0)
        self.reached[lane] = 1

    cdef void drop_stopped(self, Py_ssize_t k) noexcept nogil:
        """Leave in `active` the lanes that go on after k recalls."""
        cdef Py_ssize_t place, lane, kept = 0
        cdef double stops[BATCH]
        cdef double progress = progress_after(self.settings, k)
        cdef Supports split
        if self.settings.stopping == SUPPORT_RATIO:
            for place in range(self.n_active):
                lane = self.active[place]
                split = split_support(
                    self.lists, self.index[lane], self.support[lane],
                    self.available + lane * self.size,
                )
                self.exponents[lane] = ratio_exponent(&self.rules[lane], split)
        else:
            for lane in range(self.n_lanes):
                self.exponents[lane] = stop_exponent(&self.rules[lane], progress)
        stop_probabilities(
            stops, self.settings, self.floors, self.exponents, self.n_available, self.n_lanes
        )
        # Counting takes no branch, whose outcome the processor could not guess.
        for place in range(self.n_active):
            lane = self.active[kept] = self.active[place]
            self.reached[lane] *= 1 - stops[lane]
            kept += (self.reached[lane] > self.patience[lane]) & (k < self.counts[self.index[lane]])
        self.n_active = kept

    cdef void weigh(self) noexcept nogil:
        cdef Py_ssize_t place, lane, size = padded(self.n_items, sizeof(double))
        cdef Py_ssize_t n_active = self.n_active
        cdef bint softmax = self.settings.choice != 0
        cdef double tops[BATCH]
        cdef double sensitivities[BATCH]
        cdef double* available
        for place in range(n_active):
            lane = self.active[place]
            available = self.available + lane * size
            mask_row(
                self.masked + place * size, self.is_open + place * size, self.support[lane],
                available, available, softmax, size,
            )
            sensitivities[place] = self.sensitivity[lane]
        weigh_rows(
            self.weights, self.masked, self.is_open, &tops[0], &sensitivities[0], softmax,
            n_active, size,
        )
        join_lines(self.sums, self.weights, True, n_active, size)

    cdef void choose(self, Py_ssize_t k) noexcept nogil:
        """Draw recall k of each active lane, and reinstate it."""
        cdef Py_ssize_t place, lane, item, size = self.size
        cdef double left = self.settings.allow_repeated_recalls
        cdef Context* contexts = self.networks.contexts
        for place in range(self.n_active):
            lane = self.active[place]
            self.sequence[lane][k] = 1 + pick(
                self.weights + place * size,
                self.sums + WIDTH * place,
                size,
                uniform(self.keys[lane], k + 1),
            )
        for place in range(self.n_active):
            lane = self.active[place]
            item = self.sequence[lane][k] - 1
            recall(&contexts[lane], item, self.scratch + lane * size)
            self.available[lane * size + item] = left
            self.n_available[lane] -= 1 - left


def simulate(
    const double[:, ::1] candidates,
    given,
    Py_ssize_t n_items,
    const int64_t[::1] rows,
    int64_t first_row,
    int64_t repeats,
    uint64_t key,
    int16_t[:, :, ::1] recalls,
    times,
    checkpoint,
):
    """Write each candidate's recalls of `rows` to recalls[candidate, row - first_row]."""
    cdef Sampler sampler = Sampler(candidates, given, n_items, rows.shape[0])
    cdef Py_ssize_t c
    sampler.first_row = first_row
    sampler.repeats = repeats
    sampler.key = key
    with nogil:
        for c in range(candidates.shape[0]):
            sampler.run(&candidates[c, 0], rows, recalls[c], checkpoint)


include "_paths.pxi"
include "_likelihood.pxi"
