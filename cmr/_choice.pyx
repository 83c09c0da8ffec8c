"""The choice rule: recall by Luce's ratio of supports, with a growing probability of stopping.

When recall stops does not depend on what is recalled, so a list's number of recalls is known, or
drawn, before its first choice. A batch of lists make their k-th choices together, so that loops
run over lists and over available items alone. Neighbours in a batch that have the same network and
the same recalls so far share one state, which is weighed once.
"""

from libc.math cimport M_LN2, exp, expm1, log, log1p
from libc.stdint cimport int16_t, int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from cmr._context cimport BLOCK, Context, Networks, Parameters, Study, recall, support
from cmr._memory cimport reserve
from cmr._random cimport list_key, uniform
from cmr._vector cimport larger, smaller, vector_log2
from cmr._weights cimport BATCH, fold_columns, power_weights, softmax_weights


cdef enum:
    WORK_PER_CHECKPOINT = 1 << 21  # in pairs of items: some milliseconds

cdef double EPSILON = 2.0 ** -23
cdef double SOFTMAX_FLOOR = 1e-6
cdef double LOG_ZERO = -1e300  # kernels are compiled for finite numbers only
IMPOSSIBLE = LOG_ZERO / 2  # log-likelihoods below this stand for minus infinity


cdef class Chooser:
    """Takes lists of one length through their choices, for one candidate at a time."""

    cdef Networks networks
    cdef Parameters* p
    cdef Py_ssize_t n_items, work
    cdef list memory
    cdef double* log_count  # log P(a list has k recalls)
    cdef double* count_cdf

    # By lane.
    cdef int64_t rows[BATCH]
    cdef int32_t counts[BATCH]
    cdef int32_t column[BATCH]  # of the lane's state
    cdef int32_t chosen[BATCH]  # a slot of that state's items
    cdef int32_t active[BATCH]  # the lanes that have recalls left to make
    cdef Py_ssize_t n_active

    # A state is kept by the first lane that shares it: in that lane's context, and in its `items`,
    # where those no longer available fill the slots before `first`. Each item's slot follows.
    cdef int16_t* items
    cdef Py_ssize_t first

    # By column, one for each state.
    cdef int32_t keeper[BATCH]
    cdef Py_ssize_t n_columns, width
    cdef double* weights  # [slot - first][column]
    cdef double top[BATCH]
    cdef double total[BATCH]

    def __init__(self, lists, Py_ssize_t n_items):
        self.networks = Networks(Study(lists, n_items), BATCH)
        self.n_items = n_items
        self.memory = []
        self.log_count = <double*>reserve(self.memory, 2 * (n_items + 1) * sizeof(double))
        self.count_cdf = self.log_count + n_items + 1
        self.items = <int16_t*>reserve(self.memory, 2 * BATCH * n_items * sizeof(int16_t))
        self.weights = <double*>reserve(self.memory, BATCH * n_items * sizeof(double))

    cdef void begin(self, Py_ssize_t lane) noexcept nogil:
        """Start the lane's network on rows[lane], and set counts[lane]."""

    cdef void choose(self, Py_ssize_t k) noexcept nogil:
        """Set `chosen` for recall k of each active lane."""

    cdef int run(
        self, const double[::1] parameters, const int64_t[::1] rows, checkpoint
    ) except -1 nogil:
        cdef Py_ssize_t lane, size, taken = 0
        self.p = <Parameters*>&parameters[0]
        self.networks.use(self.p)
        self.tabulate_counts()
        while taken < rows.shape[0]:
            size = min(<Py_ssize_t>BATCH, rows.shape[0] - taken)
            for lane in range(size):
                self.rows[lane] = rows[taken + lane]
                self.begin(lane)
            self.recall_batch(size)
            taken += size
            self.work += size * self.n_items * self.n_items
            if self.work > WORK_PER_CHECKPOINT:
                self.work = 0
                with gil:
                    checkpoint()
        return 0

    cdef inline int16_t* items_of(self, Py_ssize_t lane) noexcept nogil:
        return self.items + 2 * lane * self.n_items

    cdef inline int16_t* slots_of(self, Py_ssize_t lane) noexcept nogil:
        return self.items_of(lane) + self.n_items

    cdef inline void tabulate_counts(self) noexcept nogil:
        cdef Parameters* p = self.p
        cdef Py_ssize_t k, available
        cdef double log_stop, log_reached = 0
        cdef double scale = p.stop_probability_scale
        cdef double log_scale = log(scale) if scale > 0 else LOG_ZERO
        for k in range(self.n_items):
            available = self.n_items if p.allow_repeated_recalls else self.n_items - k
            log_stop = log_scale + p.stop_probability_growth * k
            if log_stop > -1e-3:
                log_stop = smaller(log_stop, log1p(-EPSILON * available))
            self.log_count[k] = log_reached + log_stop
            log_reached += log(-expm1(log_stop))
        self.log_count[self.n_items] = log_reached

    cdef inline void recall_batch(self, Py_ssize_t size) noexcept nogil:
        cdef Context* contexts = self.networks.contexts
        cdef Py_ssize_t lane, slot, k = 0, n = self.n_items
        self.n_active = self.n_columns = self.first = 0
        for lane in range(size):
            if self.counts[lane] == 0:
                continue
            if not self.n_columns or (
                contexts[lane].network != contexts[self.keeper[self.n_columns - 1]].network
            ):
                self.keeper[self.n_columns] = lane
                self.n_columns += 1
                for slot in range(n):
                    self.items_of(lane)[slot] = self.slots_of(lane)[slot] = slot
            self.column[lane] = self.n_columns - 1
            self.active[self.n_active] = lane
            self.n_active += 1
        while self.n_active:
            self.weigh()
            self.choose(k)
            k += 1
            self.regroup(k)
            self.reinstate()

    cdef inline void weigh(self) noexcept nogil:
        """Fill `weights`, `top` and `total`."""
        cdef Py_ssize_t width = BLOCK * ((self.n_columns + BLOCK - 1) // BLOCK)
        cdef Py_ssize_t column, lane, i, available = self.n_items - self.first
        cdef double* w = self.weights
        cdef double lowest = SOFTMAX_FLOOR if self.p.choice else 1e-300
        cdef int16_t* items
        cdef Context context
        self.width = width
        for column in range(width):
            lane = self.keeper[min(column, self.n_columns - 1)]
            items = self.items_of(lane) + self.first
            context = self.networks.contexts[lane]
            for i in range(available):
                w[i * width + column] = support(&context, items[i])
        fold_columns(w, available, width, lowest, False, self.top)
        if self.p.choice:
            softmax_weights(w, self.top, available, width, lowest, self.p.temperature)
        else:
            power_weights(w, self.top, available, width, self.p.choice_sensitivity, EPSILON)
        fold_columns(w, available, width, 0, True, self.total)

    cdef inline void regroup(self, Py_ssize_t made) noexcept nogil:
        """Drop the lanes that are done, and give a state of its own to each that parts ways.

        Lists are compacted by counting, not branching: the processor could not guess the outcomes.
        """
        cdef int32_t keepers[BATCH]
        cdef int32_t forks[BATCH]
        cdef int32_t origins[BATCH]
        cdef Py_ssize_t i, lane, keeper, path, n = self.n_items
        cdef Py_ssize_t previous = -1, n_active = 0, n_columns = 0, n_forks = 0
        for i in range(self.n_active):
            lane = self.active[n_active] = self.active[i]
            n_active += self.counts[lane] > made
        for i in range(n_active):
            lane = keepers[n_columns] = forks[n_forks] = self.active[i]
            keeper = origins[n_forks] = self.keeper[self.column[lane]]
            path = keeper * n + self.chosen[lane]
            n_columns += path != previous
            n_forks += (path != previous) & (keeper != lane)
            previous = path
            self.column[lane] = n_columns - 1
        for i in range(n_forks):
            self.networks.fork(forks[i], origins[i])
            memcpy(self.items_of(forks[i]), self.items_of(origins[i]), 2 * n * sizeof(int16_t))
        memcpy(self.keeper, keepers, sizeof(self.keeper))
        self.n_active, self.n_columns = n_active, n_columns

    cdef inline void reinstate(self) noexcept nogil:
        """Move each state on by its keeper's choice."""
        cdef Py_ssize_t column, lane, slot
        cdef int16_t* items
        for column in range(self.n_columns):
            lane = self.keeper[column]
            slot = self.chosen[lane]
            items = self.items_of(lane)
            recall(&self.networks.contexts[lane], items[slot])
            if not self.p.allow_repeated_recalls:
                items[slot] = items[self.first]
                self.slots_of(lane)[items[slot]] = slot
        self.first += not self.p.allow_repeated_recalls


cdef class Scorer(Chooser):
    """Follows given recalls, and adds up their log-probabilities."""

    cdef const int16_t[:, ::1] recalls
    cdef const int32_t[::1] n_recalls
    cdef double* scores
    cdef int64_t repeats

    cdef void begin(self, Py_ssize_t lane) noexcept nogil:
        self.networks.begin(lane, self.rows[lane] // self.repeats)
        self.counts[lane] = self.n_recalls[self.rows[lane]]
        self.scores[self.rows[lane]] = self.log_count[self.counts[lane]]

    cdef void choose(self, Py_ssize_t k) noexcept nogil:
        cdef double share[BATCH]
        cdef double a
        cdef Py_ssize_t i, lane, column, item
        for i in range(self.n_active):
            lane = self.active[i]
            column = self.column[lane]
            item = self.recalls[self.rows[lane], k] - 1
            self.chosen[lane] = self.slots_of(self.keeper[column])[item]
            if self.p.choice:
                # A softmax weight can underflow, so its logarithm is taken from the support.
                a = support(&self.networks.contexts[self.keeper[column]], item)
                a = larger(a, SOFTMAX_FLOOR)
                self.scores[self.rows[lane]] += 2 * (a - self.top[column]) / self.p.temperature
                share[i] = 1 / self.total[column]
            else:
                a = self.weights[(self.chosen[lane] - self.first) * self.width + column]
                share[i] = a / self.total[column]
        for i in range(self.n_active, BATCH):
            share[i] = 1
        for i in range(BLOCK * ((self.n_active + BLOCK - 1) // BLOCK)):
            share[i] = M_LN2 * vector_log2(share[i])
        for i in range(self.n_active):
            self.scores[self.rows[self.active[i]]] += share[i]


def log_likelihood(
    const double[:, ::1] parameters,
    lists,
    Py_ssize_t n_items,
    const int64_t[::1] rows,
    int64_t repeats,
    const int16_t[:, ::1] recalls,
    const int32_t[::1] n_recalls,
    double[:, ::1] scores,
    checkpoint,
):
    """Write scores[candidate, row] for `rows`, whose first n_recalls recalls must be scorable."""
    cdef Scorer scorer = Scorer(lists, n_items)
    cdef Py_ssize_t c
    scorer.recalls = recalls
    scorer.n_recalls = n_recalls
    scorer.repeats = repeats
    with nogil:
        for c in range(parameters.shape[0]):
            scorer.scores = &scores[c, 0]
            scorer.run(parameters[c], rows, checkpoint)


cdef class Sampler(Chooser):
    """Draws recalls. Row r is repeat r % repeats of list r // repeats."""

    cdef int16_t[:, ::1] recalls
    cdef int64_t first_row, repeats
    cdef uint64_t key
    cdef uint64_t keys[BATCH]
    cdef Parameters* tabulated

    cdef void begin(self, Py_ssize_t lane) noexcept nogil:
        cdef Py_ssize_t k, index = self.rows[lane] // self.repeats
        cdef double draw, below = 0
        cdef int32_t count = 0
        if self.tabulated != self.p:
            self.tabulated = self.p
            for k in range(self.n_items):
                below += exp(self.log_count[k])
                self.count_cdf[k] = below
        self.networks.begin(lane, index)
        self.keys[lane] = list_key(self.key, index, self.rows[lane] % self.repeats)
        draw = uniform(self.keys[lane], 0)
        for k in range(self.n_items):
            count += self.count_cdf[k] <= draw
        self.counts[lane] = count

    cdef void choose(self, Py_ssize_t k) noexcept nogil:
        cdef double draw
        cdef double* below
        cdef Py_ssize_t i, lane, column, passed, half, left, available = self.n_items - self.first
        for i in range((available - 1) * self.width):
            self.weights[i + self.width] += self.weights[i]
        for i in range(self.n_active):
            lane = self.active[i]
            column = self.column[lane]
            draw = self.total[column] * uniform(self.keys[lane], k + 1)
            # Bisect the cumulative weights.
            below = self.weights + column
            passed, left = 0, available
            while left > 1:
                half = left >> 1
                passed += half * (below[(passed + half - 1) * self.width] <= draw)
                left -= half
            self.chosen[lane] = self.first + passed
            self.recalls[self.rows[lane] - self.first_row, k] = (
                1 + self.items_of(self.keeper[column])[self.chosen[lane]]
            )


def simulate(
    const double[:, ::1] parameters,
    lists,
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
    cdef Sampler sampler = Sampler(lists, n_items)
    cdef Py_ssize_t c
    sampler.first_row = first_row
    sampler.repeats = repeats
    sampler.key = key
    with nogil:
        for c in range(parameters.shape[0]):
            sampler.recalls = recalls[c]
            sampler.run(parameters[c], rows, checkpoint)


def scorable(
    const int16_t[:, ::1] responses,
    const int32_t[::1] list_length,
    bint allow_repeats,
    int16_t[:, ::1] recalls,
    int32_t[::1] n_recalls,
):
    """Close up the responses that the model can make, to at most one per studied item."""
    cdef list memory = []
    cdef int64_t* last_row = <int64_t*>reserve(memory, (recalls.shape[1] + 1) * sizeof(int64_t))
    cdef Py_ssize_t row, k, count, position
    with nogil:
        for position in range(recalls.shape[1] + 1):
            last_row[position] = -1
        for row in range(responses.shape[0]):
            count = 0
            for k in range(responses.shape[1]):
                position = responses[row, k]
                if position == 0 or count == list_length[row]:
                    break
                if position > 0 and (allow_repeats or last_row[position] != row):
                    last_row[position] = row
                    recalls[row, count] = position
                    count += 1
            n_recalls[row] = count
