"""The choice rule: recall by Luce's ratio of supports, with a growing probability of stopping.

When recall stops does not depend on what is recalled, so a list's number of recalls is known, or
drawn, before its first choice. Lists are taken a batch at a time, longest sequence first, and make
their k-th choices together: every loop then runs over lists, and over available items alone.
"""

from libc.math cimport exp, expm1, log, log1p
from libc.stdint cimport int16_t, int32_t, int64_t, uint64_t

from cmr._context cimport BLOCK, Context, Networks, Parameters, Study, recall, support
from cmr._memory cimport reserve
from cmr._random cimport list_key, uniform
from cmr._vector cimport doubles, larger, smaller, vector_exp2, vector_log2


cdef enum:
    BATCH = 32
    ITEMS_PER_CHECKPOINT = 1 << 16

cdef double EPSILON = 2.0 ** -23
cdef double LN2 = log(2)
cdef double LOG_ZERO = -1e300  # kernels are compiled for finite numbers only
IMPOSSIBLE = LOG_ZERO / 2  # log-likelihoods below this stand for minus infinity


cdef inline void power_weights(doubles w, Py_ssize_t blocks, double c) noexcept nogil:
    """w ← w^c + ε, for w from 0 to 1."""
    cdef Py_ssize_t k
    cdef double log_zero = -1000 if c > 0 else 0
    # Two short loops, because the processor overlaps their rounds better than one long one's.
    for k in range(BLOCK * blocks):
        w[k] = c * vector_log2(w[k]) if w[k] > 0 else log_zero
    for k in range(BLOCK * blocks):
        w[k] = vector_exp2(w[k]) + EPSILON


cdef class Chooser:
    """Takes lists of one length through their choices, for one candidate at a time."""

    cdef Networks networks
    cdef Parameters* p
    cdef Py_ssize_t n_items
    cdef list memory
    cdef double* log_count  # log P(a list has k recalls)
    cdef double* count_cdf

    # By lane. The first k slots of a lane's `items` hold what is no longer available.
    cdef int64_t rows[BATCH]
    cdef int32_t counts[BATCH]
    cdef int32_t order[BATCH]
    cdef int16_t* items
    cdef int16_t* slots

    # By rank in `order`, for the lanes that are making a choice.
    cdef Py_ssize_t width
    cdef double* weights  # [available item][rank]
    cdef double top[BATCH]
    cdef double total[BATCH]
    cdef int32_t chosen[BATCH]

    def __init__(self, lists, Py_ssize_t n_items):
        self.networks = Networks(Study(lists, n_items), BATCH)
        self.n_items = n_items
        self.memory = []
        self.log_count = <double*>reserve(self.memory, 2 * (n_items + 1) * sizeof(double))
        self.count_cdf = self.log_count + n_items + 1
        self.items = <int16_t*>reserve(self.memory, 2 * BATCH * n_items * sizeof(int16_t))
        self.slots = self.items + BATCH * n_items
        self.weights = <double*>reserve(self.memory, BATCH * n_items * sizeof(double))

    cdef void begin(self, Py_ssize_t lane) noexcept nogil:
        """Start the lane's network on rows[lane], and set counts[lane]."""

    cdef void choose(self, Py_ssize_t k, Py_ssize_t active, Py_ssize_t first) noexcept nogil:
        """Set `chosen` for recall k: a row of `weights`, which starts at slot `first`."""

    cdef int run(
        self, const double[::1] parameters, const int64_t[::1] rows, checkpoint
    ) except -1 nogil:
        cdef Py_ssize_t lane, size, taken = 0, work = 0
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
            work += size * self.n_items
            if work > ITEMS_PER_CHECKPOINT:
                work = 0
                with gil:
                    checkpoint()
        return 0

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

    cdef inline void recall_batch(self, Py_ssize_t active) noexcept nogil:
        cdef Py_ssize_t k, lane, rank, other, slot, first, n = self.n_items
        cdef int16_t* items
        cdef int16_t item
        for lane in range(active):
            rank = 0
            for other in range(active):
                rank += (
                    self.counts[other] * BATCH - <int32_t>other
                    > self.counts[lane] * BATCH - <int32_t>lane
                )
            self.order[rank] = lane
            for slot in range(n):
                self.items[lane * n + slot] = self.slots[lane * n + slot] = slot
        for k in range(self.counts[self.order[0]]):
            while self.counts[self.order[active - 1]] <= k:
                active -= 1
            first = 0 if self.p.allow_repeated_recalls else k
            self.weigh(active, first)
            self.choose(k, active, first)
            for rank in range(active):
                lane = self.order[rank]
                items = self.items + lane * n
                slot = first + self.chosen[rank]
                item = items[slot]
                if not self.p.allow_repeated_recalls:
                    items[slot] = items[first]
                    self.slots[lane * n + items[slot]] = slot
                if k + 1 < self.counts[lane]:
                    recall(&self.networks.contexts[lane], item)

    cdef inline void weigh(self, Py_ssize_t active, Py_ssize_t first) noexcept nogil:
        """Fill `weights` and `total` for the first `active` lanes in order."""
        cdef Py_ssize_t blocks = (active + BLOCK - 1) // BLOCK, width = BLOCK * blocks
        cdef Py_ssize_t rank, lane, i, available = self.n_items - first
        cdef double* w = self.weights
        cdef double top[BATCH]
        cdef double total[BATCH]
        cdef double lowest = 1e-6 if self.p.choice else 0
        cdef double sharpness = 2 / (self.p.temperature * LN2)
        cdef int16_t* items
        cdef Context context
        self.width = width
        for rank in range(width):
            lane = self.order[min(rank, active - 1)]
            items = self.items + lane * self.n_items + first
            context = self.networks.contexts[lane]
            for i in range(available):
                w[i * width + rank] = support(&context, items[i])
        for rank in range(BATCH):
            top[rank] = lowest
            total[rank] = 0
        for i in range(available):
            for rank in range(width):
                top[rank] = larger(top[rank], w[i * width + rank])
        if self.p.choice:
            for i in range(available):
                for rank in range(width):
                    w[i * width + rank] = vector_exp2(
                        sharpness * (larger(w[i * width + rank], lowest) - top[rank])
                    )
        else:
            for i in range(available):
                for rank in range(width):
                    w[i * width + rank] /= top[rank] if top[rank] > 0 else 1
            power_weights(w, available * blocks, self.p.choice_sensitivity)
        for i in range(available):
            for rank in range(width):
                total[rank] += w[i * width + rank]
        for rank in range(BATCH):
            self.top[rank] = top[rank]
            self.total[rank] = total[rank]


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

    cdef void choose(self, Py_ssize_t k, Py_ssize_t active, Py_ssize_t first) noexcept nogil:
        cdef double share[BATCH]
        cdef double excess
        cdef Py_ssize_t rank, lane, item
        for rank in range(active):
            lane = self.order[rank]
            item = self.recalls[self.rows[lane], k] - 1
            self.chosen[rank] = self.slots[lane * self.n_items + item] - first
            share[rank] = self.weights[self.chosen[rank] * self.width + rank]
            if self.p.choice:
                # A softmax weight can underflow, so its logarithm is taken from the support.
                excess = larger(support(&self.networks.contexts[lane], item), 1e-6) - self.top[rank]
                self.scores[self.rows[lane]] += 2 * excess / self.p.temperature
                share[rank] = 1
        for rank in range(active):
            share[rank] = LN2 * vector_log2(share[rank] / self.total[rank])
        for rank in range(active):
            self.scores[self.rows[self.order[rank]]] += share[rank]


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

    cdef void choose(self, Py_ssize_t k, Py_ssize_t active, Py_ssize_t first) noexcept nogil:
        cdef double left[BATCH]
        cdef double passed[BATCH]
        cdef Py_ssize_t rank, lane, i, width = BLOCK * (self.width // BLOCK)
        for rank in range(width):
            lane = self.order[min(rank, active - 1)]
            left[rank] = self.total[rank] * uniform(self.keys[lane], k + 1)
            passed[rank] = 0
        for i in range(self.n_items - first - 1):
            for rank in range(width):
                left[rank] -= self.weights[i * width + rank]
                passed[rank] += 1.0 if left[rank] >= 0 else 0.0
        for rank in range(active):
            lane = self.order[rank]
            self.chosen[rank] = <int32_t>passed[rank]
            self.recalls[self.rows[lane] - self.first_row, k] = (
                1 + self.items[lane * self.n_items + first + self.chosen[rank]]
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
