"""Count the measures. Each cell of each is a ratio, hits / chances, of sums over lists.

A row of responses is walked once (see _walk.pxd), and every counter (see _counters.pxi) then reads
that walk.
"""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.float cimport DBL_MAX, DBL_MIN
from libc.math cimport log
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from cmr._kernels._memory cimport reserve
from cmr._kernels._random cimport hashed
from cmr._kernels._walk cimport (
    MAX_ITEMS,
    NEVER,
    OFF_LIST,
    WITH_MARGINS,
    Walk,
    likely,
    next_position,
    off_list,
    set_order,
    start_list,
    walk_through,
    whole_blocks,
)

include "_counters.pxi"


cdef struct Active:
    # A counter that takes the current list, and the group that it goes to.
    const Counter* counter
    Py_ssize_t group


cdef inline void count_row(
    Active active, Trial* t, Py_ssize_t width, Py_ssize_t row, double* counts
) noexcept nogil:
    cdef const Counter* c = active.counter
    cdef Py_ssize_t k, n_cells = c.n_series * c.n_points
    cdef double* hits = counts + c.offset + 2 * n_cells * active.group
    if likely(c.labelings == NULL) and likely(c.n_shuffles == 0):
        t.labeling = width * t.index
        t.labels = c.labels + t.labeling
        c.count(c, t, hits, hits + n_cells)
        return
    for k in range(c.n_labelings):
        t.labeling = width * (c.labelings[t.index * c.n_labelings + k] if c.labelings else t.index)
        t.labels = c.labels + t.labeling
        if c.n_shuffles:
            count_shuffled(c, t, row, hits, hits + n_cells)
        else:
            c.count(c, t, hits, hits + n_cells)


cdef void count_shuffled(
    const Counter* c, Trial* t, uint64_t row, double* hits, double* chances
) noexcept nogil:
    """Count the same words in random orders, which depend only on the row's number."""
    cdef int16_t[MAX_ITEMS] recalled, order
    cdef Py_ssize_t shuffle, output, other
    cdef uint64_t key = hashed(0, row)
    memcpy(recalled, t.walk.item, t.walk.n_recalls * sizeof(int16_t))
    for shuffle in range(c.n_shuffles):
        for output in range(t.walk.n_recalls):
            other = ((hashed(key, shuffle * MAX_ITEMS + output) >> 32) * (output + 1)) >> 32
            order[output] = recalled[output]
            order[output], order[other] = order[other], order[output]
        set_order(&t.walk, order)
        c.count(c, t, hits, chances)
    set_order(&t.walk, recalled)


cdef const void* address(array) except? NULL:
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    PyBuffer_Release(&view)
    return view.buf


cdef class Counters:
    """Counters that share one walk through each row of responses.

    `same_words` is None, or `Walk.same_word` for each list. Each of `counters` maps the
    fields of the struct `Counter` to numbers and C-contiguous arrays of its types,
    with the name of its function as "count" and (groups, series, points) as "shape".
    """

    cdef readonly Py_ssize_t size  # of one candidate's counts
    cdef readonly Py_ssize_t n_cells
    cdef list memory
    cdef const int32_t[::1] list_length
    cdef const int16_t[:, ::1] same_words
    cdef Py_ssize_t width, n_counters
    cdef Py_ssize_t max_recalls  # that any counter reads
    cdef Counter* counters

    def __init__(self, list_length, same_words, list counters):
        cdef Counter* c
        self.memory = [counters]
        self.list_length, self.same_words = list_length, same_words
        self.width = list_length.max(initial=0)
        self.n_counters = len(counters)
        self.counters = c = <Counter*>reserve(self.memory, len(counters) * sizeof(Counter))
        for given in counters:
            c.count = <Count><size_t>COUNTS[given["count"]]
            c.offset = self.size
            c.n_groups, c.n_series, c.n_points = given["shape"]
            c.group = <const int32_t*>address(given["group"])
            c.labelings = <const int32_t*>address(given.get("labelings"))
            c.n_labelings = given["labelings"].shape[1] if c.labelings else 1
            c.n_shuffles = given.get("shuffles", 0)
            c.labels = <const int32_t*>address(given.get("labels"))
            c.trains = <const int32_t*>address(given.get("trains"))
            c.indices = <const int32_t*>address(given.get("indices"))
            c.n_indices = len(given.get("indices", ()))
            c.keys = <const int64_t*>address(given.get("keys"))
            c.n_keys = len(given.get("keys", ()))
            c.pairs = <const double*>address(given.get("pairs"))
            c.pairs_width = given["pairs"].shape[1] if c.pairs else 0
            c.blocks = <const double*>address(given.get("blocks"))
            c.blocks_width = given["blocks"].shape[2] if c.blocks else 0
            c.weights = <const double*>address(given.get("weights"))
            c.edges = <const double*>address(given.get("edges"))
            c.first, c.stop = given.get("first", 0), given.get("stop", 2**31)
            starts_only = given["count"] in ("nth_recall", "first_time")
            self.max_recalls = max(self.max_recalls, c.n_series if starts_only else MAX_ITEMS)
            self.size += c.n_groups * 2 * c.n_series * c.n_points
            self.n_cells += c.n_series * c.n_points
            c += 1

    def add(
        self,
        double[:, ::1] counts,
        const int16_t[:, :, ::1] recalls,
        const double[:, :, ::1] times,
        const int32_t[:, :, ::1] words,
        const uint8_t[:, :, ::1] rejected,
        Py_ssize_t first_row,
        Py_ssize_t repeats,
        bint by_row=False,
        int part=0,
        int n_parts=1,
    ):
        """Add (candidates, rows, responses) to `counts`, (candidates, size), in row order.

        Row r answers list (first_row + r) // repeats. It goes to that list's group, or to group r
        if `by_row`. Otherwise `counts` may be `repeats` times as wide, to keep the repeats apart.
        Threads that each take one `part` of the groups never add to the same cell.
        """
        cdef Py_ssize_t[MAX_ITEMS] fetched
        cdef Py_ssize_t row, candidate, k, group, n_active = 0, repeat = first_row % repeats
        cdef Py_ssize_t stride = 0 if by_row or counts.shape[1] == self.size else self.size
        cdef const int16_t* same_word = NULL
        cdef double* own
        cdef list memory = []
        cdef Active* active = <Active*>reserve(memory, sizeof(Active) * self.n_counters)
        cdef const Counter* c
        cdef Trial t
        t.similarities = <double*>reserve(memory, 8 * self.width * whole_blocks(self.width))
        t.walk.output = off_list(<int16_t*>reserve(memory, 2 * WITH_MARGINS))
        t.train_output = off_list(<int16_t*>reserve(memory, 2 * WITH_MARGINS))
        t.walk.n_items, t.index, t.fetched = 0, first_row // repeats, fetched
        t.n_responses = recalls.shape[2]
        t.responses, t.times, t.words, t.rejected = NULL, NULL, NULL, NULL
        memset(fetched, -1, sizeof(fetched))
        with nogil:
            for row in range(recalls.shape[1]):
                if row == 0 or repeat == 0:
                    if self.same_words is not None:
                        same_word = &self.same_words[t.index, 0]
                    start_list(&t.walk, self.list_length[t.index], same_word)
                    n_active = 0
                    for k in range(self.n_counters):
                        c = &self.counters[k]
                        group = c.group[t.index]
                        # Four groups fill a cache line, which two threads should not share.
                        if group >= 0 and (n_parts == 1 or <int>group // 4 % n_parts == part):
                            active[n_active] = Active(c, row if by_row else group)
                            n_active += 1
                for candidate in range(recalls.shape[0] if n_active else 0):
                    if t.n_responses:
                        t.responses = &recalls[candidate, row, 0]
                        if times is not None:
                            t.times = &times[candidate, row, 0]
                        if words is not None:
                            t.words = &words[candidate, row, 0]
                        if rejected is not None:
                            t.rejected = &rejected[candidate, row, 0]
                    walk_through(&t.walk, t.responses, t.n_responses, self.max_recalls)
                    own = &counts[candidate, repeat * stride]
                    for k in range(n_active):
                        count_row(active[k], &t, self.width, first_row + row, own)
                repeat += 1
                if repeat == repeats:
                    repeat = 0
                    t.index += 1

    def means(self, const double[:, ::1] counts, double[:, ::1] out):
        """Average hits / chances over the groups that had a chance. Other cells are left.

        Where `counts` keeps repeats apart, each has groups of its own.
        """
        cdef Py_ssize_t candidate, k, n_cells, cell, column, repeat, _, n_defined
        cdef const Counter* c
        cdef const double* hits
        cdef double total
        with nogil:
            for candidate in range(counts.shape[0] if self.size else 0):
                column = 0
                for k in range(self.n_counters):
                    c = &self.counters[k]
                    n_cells = c.n_series * c.n_points
                    for cell in range(n_cells):
                        total = n_defined = 0
                        for repeat in range(counts.shape[1] // self.size):
                            hits = &counts[candidate, repeat * self.size + c.offset + cell]
                            for _ in range(c.n_groups):
                                if hits[n_cells] > 0:
                                    total += hits[0] / hits[n_cells]
                                    n_defined += 1
                                hits += 2 * n_cells
                        if n_defined:
                            out[candidate, column + cell] = total / n_defined
                    column += n_cells


def close_up(
    const int16_t[:, ::1] recalls,
    const int32_t[::1] list_length,
    const int16_t[:, ::1] same_words,
    int16_t[:, ::1] out,
):
    """Copy each row's valid recalls to the start of its row of `out`."""
    cdef int16_t[WITH_MARGINS] outputs
    cdef Py_ssize_t row, output
    cdef const int16_t* same_word = NULL
    cdef Walk walk
    walk.output, walk.n_items = off_list(outputs), 0
    with nogil:
        for row in range(recalls.shape[0] if recalls.shape[1] else 0):
            if same_words is not None:
                same_word = &same_words[row, 0]
            start_list(&walk, list_length[row], same_word)
            walk_through(&walk, &recalls[row, 0], recalls.shape[1], MAX_ITEMS)
            for output in range(walk.n_recalls):
                out[row, output] = walk.item[output] + 1
