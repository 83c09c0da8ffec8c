"""Count the measures. Each cell of each is a ratio, hits / chances, of sums over lists.

A row of responses is walked once (see _walk.pxd), and every counter then reads that walk.
"""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.float cimport DBL_MAX
from libc.stdint cimport int16_t, int32_t, uint64_t
from libc.string cimport memcpy, memset

from cmr._memory cimport reserve
from cmr._walk cimport (
    MAX_ITEMS,
    NEVER,
    OFF_LIST,
    WITH_MARGINS,
    Walk,
    next_position,
    off_list,
    start_list,
    walk_through,
    whole_blocks,
)

cdef enum:
    LAG_BLOCK = 16

ctypedef fused score:
    int16_t
    double

# Minus the distance from position MAX_ITEMS.
cdef int16_t[2 * MAX_ITEMS] NEARNESS = [-abs(k - MAX_ITEMS) for k in range(2 * MAX_ITEMS)]


cdef struct Trial:
    # One row of responses, and the list that they answer.
    Walk walk
    const double* times
    Py_ssize_t index        # of the list
    const int32_t* labels   # one per item; each counter says what it takes them for
    int16_t* train_output   # scratch, like Walk.output
    double* similarities    # scratch: row i holds each item's similarity to item i ...
    Py_ssize_t* fetched     # ... if this holds the list's index


ctypedef void (*Count)(const Counter* c, Trial* trial, double* hits, double* chances) noexcept nogil

cdef struct Counter:
    Count count
    Py_ssize_t offset  # of its (groups, 2, series, points) among one candidate's counts
    Py_ssize_t n_groups
    Py_ssize_t n_series
    Py_ssize_t n_points
    const int32_t* group      # by list; negative for one that does not count
    const int32_t* labels     # (lists, width)
    const int32_t* labelings  # (lists, n_labelings): the rows of `labels` to count a list under
    Py_ssize_t n_labelings
    const double* pairs       # (rows, pairs_width)
    Py_ssize_t pairs_width
    const double* edges


cdef inline void add_ones(double* cells, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(count):
        cells[cell] += 1


cdef inline void add_word(const Walk* walk, Py_ssize_t output, double* cells) noexcept nogil:
    """Add 1 at every position of the word recalled at `output`."""
    cdef Py_ssize_t position = walk.item[output]
    cells[position] += 1
    while next_position(walk.twin, position) >= 0:
        position = walk.twin[position]
        cells[position] += 1


cdef void serial_position(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    cdef Py_ssize_t output
    add_ones(chances, t.walk.n_items)
    for output in range(t.walk.n_recalls):
        add_word(&t.walk, output, hits)


cdef void recall_by_label(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    """Labels are the items' cells, or -1 for none."""
    cdef Py_ssize_t item, output
    for item in range(t.walk.n_items):
        if t.labels[item] >= 0:
            chances[t.labels[item]] += 1
    for output in range(t.walk.n_recalls):
        item = t.walk.item[output]
        while item >= 0:
            if t.labels[item] >= 0:
                hits[t.labels[item]] += 1
            item = next_position(t.walk.twin, item)


cdef void nth_recall(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    cdef Py_ssize_t output, item
    for output in range(min(c.n_series, t.walk.n_recalls)):
        add_word(&t.walk, output, hits + output * c.n_points)
        if output == 0:
            add_ones(chances, t.walk.n_items)
        else:
            for item in range(t.walk.n_items):
                chances[output * c.n_points + item] += t.walk.output[item] >= output


cdef void stopping(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    hits[t.walk.n_recalls] += 1
    add_ones(chances, t.walk.n_recalls + 1)


cdef void recall_count(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    hits[0] += t.walk.n_recalls
    chances[0] += 1


cdef void lag(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    # With a constant NULL the compiler drops the loops over a word's positions.
    if t.walk.twin == NULL:
        count_lags(c, &t.walk, NULL, t.walk.output, NULL, hits, chances)
    else:
        count_lags(c, &t.walk, t.walk.twin, t.walk.output, NULL, hits, chances)


cdef void train_lag(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    """Labels number the trains. One can be reached until the last of its items is recalled."""
    cdef Py_ssize_t item
    cdef int16_t last = OFF_LIST
    for item in range(t.walk.n_items):
        # All bits set is OFF_LIST, which starts a train afresh without a branch.
        last |= -(t.labels[item] != t.labels[max(item - 1, 0)])
        last = max(last, t.walk.output[item])
        t.train_output[t.labels[item]] = last
    count_lags(c, &t.walk, t.walk.twin, t.train_output, t.labels, hits, chances)
    for item in range(whole_blocks(t.labels[t.walk.n_items - 1] + 1)):
        t.train_output[item] = OFF_LIST


cdef inline void count_lags(
    const Counter* c,
    const Walk* walk,
    const int16_t* twin,
    const int16_t* last_output,
    const int32_t* places,
    double* hits,
    double* chances,
) noexcept nogil:
    """Lags between the items' places: their positions, unless `places` gives others.

    Series s takes the transitions that leave outputs from edges[s] up to edges[s + 1], counted
    from 1. Between words studied twice, each lag counts at most once per transition.
    """
    cdef int16_t[LAG_BLOCK] made, possible, n_made, n_possible
    cdef Py_ssize_t series, block, point, transition, origin, target, start, lane
    cdef int16_t output, taken, first_output, stop_output
    for series in range(c.n_series):
        first_output, stop_output = <int16_t>c.edges[series], <int16_t>c.edges[series + 1]
        for block in range((c.n_points + LAG_BLOCK - 1) // LAG_BLOCK):
            point = block * LAG_BLOCK
            memset(n_made, 0, sizeof(n_made))
            memset(n_possible, 0, sizeof(n_possible))
            for transition in range(walk.n_transitions):
                output = walk.arrival[transition]
                if not first_output <= output < stop_output:
                    continue
                memset(made, 0, sizeof(made))
                memset(possible, 0, sizeof(possible))
                origin = walk.item[output - 1]
                while origin >= 0:
                    start = (places[origin] if places else origin) + point - c.n_points // 2
                    for lane in range(LAG_BLOCK):
                        possible[lane] |= last_output[start + lane] >= output
                    target = walk.item[output]
                    while target >= 0:
                        taken = (places[target] if places else target) - start
                        for lane in range(LAG_BLOCK):
                            made[lane] |= <int16_t>lane == taken
                        target = next_position(twin, target)
                    origin = next_position(twin, origin)
                for lane in range(LAG_BLOCK):
                    n_made[lane] += made[lane]
                    n_possible[lane] += possible[lane]
            for lane in range(min(<Py_ssize_t>LAG_BLOCK, c.n_points - point)):
                hits[series * c.n_points + point + lane] += n_made[lane]
                chances[series * c.n_points + point + lane] += n_possible[lane]


cdef void same_label(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    """The share of transitions that keep the label, or their mean entry of `pairs` if given.

    The rows of `pairs` are labels and its columns are positions. A transition between words
    studied twice takes the mean over their pairs of positions.
    """
    cdef Py_ssize_t transition, origin, target, n_pairs
    cdef double same, total = 0
    for transition in range(t.walk.n_transitions):
        same = n_pairs = 0
        origin = t.walk.item[t.walk.arrival[transition] - 1]
        while origin >= 0:
            target = t.walk.item[t.walk.arrival[transition]]
            while target >= 0:
                if c.pairs:
                    same += c.pairs[t.labels[target] * c.pairs_width + origin]
                else:
                    same += t.labels[target] == t.labels[origin]
                n_pairs += 1
                target = next_position(t.walk.twin, target)
            origin = next_position(t.walk.twin, origin)
        total += same if n_pairs == 1 else same / n_pairs
    hits[0] += total
    chances[0] += t.walk.n_transitions


cdef inline double percentile(const Walk* walk, int16_t output, const score* scores) noexcept nogil:
    """The share of the other unrecalled words that scored less than the one recalled.

    A tie counts as half. A word's later positions must hold a score below all real ones.
    """
    cdef score made = scores[walk.item[output]]
    cdef Py_ssize_t item, rivals = walk.n_words - output - 1
    cdef int16_t halves_lost = 0
    for item in range(whole_blocks(walk.n_items)):
        halves_lost += (walk.output[item] > output) * (
            (scores[item] > made) + (scores[item] >= made)
        )
    return (2 * rivals - halves_lost) / <double>(2 * rivals)


cdef inline Py_ssize_t n_ranked(const Walk* walk) noexcept nogil:
    """How many transitions had a rival: all but one that takes the last word."""
    cdef Py_ssize_t count = walk.n_transitions
    return count - (count > 0 and walk.arrival[count - 1] == walk.n_words - 1)


cdef void temporal_rank(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    cdef int16_t[MAX_ITEMS] scratch
    cdef const int16_t* nearness = scratch
    cdef Py_ssize_t transition, output
    cdef double total = 0
    for transition in range(n_ranked(&t.walk)):
        output = t.walk.arrival[transition]
        if t.walk.twin == NULL:
            nearness = &NEARNESS[MAX_ITEMS - t.walk.item[output - 1]]
        else:
            nearest_positions(&t.walk, t.walk.item[output - 1], scratch)
        total += percentile(&t.walk, output, nearness)
    hits[0] += total
    chances[0] += n_ranked(&t.walk)


cdef void nearest_positions(const Walk* walk, Py_ssize_t origin, int16_t* out) noexcept nogil:
    """At each word's first position, minus its least distance from the word at `origin`."""
    cdef Py_ssize_t item, later
    for item in range(whole_blocks(walk.n_items)):
        out[item] = -NEVER
    while origin >= 0:
        for item in range(walk.n_items):
            out[item] = max(out[item], NEARNESS[MAX_ITEMS - origin + item])
        origin = next_position(walk.twin, origin)
    for item in range(walk.n_items - 1, -1, -1):
        later = next_position(walk.twin, item)
        if later >= 0:
            out[item] = max(out[item], out[later])
            out[later] = -NEVER


cdef inline const double* similarities_to(
    const Counter* c, Trial* t, Py_ssize_t origin
) noexcept nogil:
    """The support that the word at `origin` gives each word. Labels are rows of `pairs`.

    The pool's matrix is far from the cache, so all the rows that answer a list share one fetch.
    """
    cdef double* row = t.similarities + origin * whole_blocks(t.walk.n_items)
    cdef Py_ssize_t item
    if t.fetched[origin] != t.index:
        t.fetched[origin] = t.index
        for item in range(t.walk.n_items):
            row[item] = c.pairs[t.labels[item] * c.pairs_width + t.labels[origin]]
        for item in range(t.walk.n_items if t.walk.twin else 0):
            if t.walk.twin[item] > item:
                row[t.walk.twin[item]] = -DBL_MAX
    return row


cdef void similarity_rank(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    cdef Py_ssize_t transition, output
    cdef double total = 0
    for transition in range(n_ranked(&t.walk)):
        output = t.walk.arrival[transition]
        total += percentile(&t.walk, output, similarities_to(c, t, t.walk.item[output - 1]))
    hits[0] += total
    chances[0] += n_ranked(&t.walk)


cdef void similarity_bin(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    """Point k takes the similarities above edges[k], up to and including edges[k + 1]."""
    cdef Py_ssize_t transition, point, item
    cdef int16_t output, inside
    cdef const double* row
    cdef double made, low, high
    for transition in range(t.walk.n_transitions):
        output = t.walk.arrival[transition]
        row = similarities_to(c, t, t.walk.item[output - 1])
        made = row[t.walk.item[output]]
        for point in range(c.n_points):
            low, high = c.edges[point], c.edges[point + 1]
            inside = 0
            for item in range(whole_blocks(t.walk.n_items)):
                inside += (t.walk.output[item] >= output) & (row[item] > low) & (row[item] <= high)
            hits[point] += (made > low) & (made <= high)
            chances[point] += inside


cdef inline bint has_time(const Trial* t, Py_ssize_t column) noexcept nogil:
    # The build lets the compiler assume that no float is NaN, so look at the exponent's bits.
    cdef uint64_t bits
    memcpy(&bits, t.times + column, sizeof(bits))
    return (bits >> 52) & 0x7FF != 0x7FF


cdef void first_time(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    if t.times != NULL and t.walk.n_recalls and has_time(t, t.walk.column[0]):
        hits[0] += t.times[t.walk.column[0]]
        chances[0] += 1


cdef void time_between(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    cdef Py_ssize_t transition, output, column
    for transition in range(min(t.walk.n_transitions, c.n_points) if t.times else 0):
        output = t.walk.arrival[transition]
        column = t.walk.column[output]
        if output <= c.n_points and has_time(t, column) and has_time(t, column - 1):
            hits[output - 1] += t.times[column] - t.times[column - 1]
            chances[output - 1] += 1


cdef dict COUNTS = {
    "serial_position": <size_t>serial_position,
    "recall_by_label": <size_t>recall_by_label,
    "nth_recall": <size_t>nth_recall,
    "stopping": <size_t>stopping,
    "recall_count": <size_t>recall_count,
    "lag": <size_t>lag,
    "train_lag": <size_t>train_lag,
    "same_label": <size_t>same_label,
    "temporal_rank": <size_t>temporal_rank,
    "similarity_rank": <size_t>similarity_rank,
    "similarity_bin": <size_t>similarity_bin,
    "first_time": <size_t>first_time,
    "time_between": <size_t>time_between,
}


cdef const void* address(array) except? NULL:
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    PyBuffer_Release(&view)
    return view.buf


cdef class Counters:
    """Counters that share one walk through each row of responses.

    `twins` is None, or `Walk.twin` for each list. Each of `counters` maps the
    fields of the struct `Counter` to C-contiguous arrays of its types, with the name of its
    function as "count" and (groups, series, points) as "shape".
    """

    cdef readonly Py_ssize_t size  # of one candidate's counts
    cdef readonly Py_ssize_t n_cells
    cdef tuple arguments
    cdef list memory
    cdef const int32_t[::1] list_length
    cdef const int16_t[:, ::1] twins
    cdef Py_ssize_t width, n_counters
    cdef Py_ssize_t max_recalls  # that any counter reads
    cdef Counter* counters

    def __init__(self, list_length, twins, list counters):
        cdef Counter* c
        self.arguments, self.memory = (list_length, twins, counters), []
        self.list_length, self.twins, self.width = list_length, twins, list_length.max(initial=0)
        self.n_counters = len(counters)
        self.counters = c = <Counter*>reserve(self.memory, len(counters) * sizeof(Counter))
        for given in counters:
            c.count = <Count><size_t>COUNTS[given["count"]]
            c.offset = self.size
            c.n_groups, c.n_series, c.n_points = given["shape"]
            c.group = <const int32_t*>address(given["group"])
            c.labels = <const int32_t*>address(given.get("labels"))
            c.labelings = <const int32_t*>address(given.get("labelings"))
            c.n_labelings = given["labelings"].shape[1] if c.labelings else 1
            c.pairs = <const double*>address(given.get("pairs"))
            c.pairs_width = given["pairs"].shape[1] if c.pairs else 0
            c.edges = <const double*>address(given.get("edges"))
            starts_only = given["count"] in ("nth_recall", "first_time")
            self.max_recalls = max(self.max_recalls, c.n_series if starts_only else MAX_ITEMS)
            self.size += c.n_groups * 2 * c.n_series * c.n_points
            self.n_cells += c.n_series * c.n_points
            c += 1

    def __reduce__(self):
        return Counters, self.arguments

    def add(
        self,
        double[:, ::1] counts,
        const int16_t[:, :, ::1] recalls,
        const double[:, :, ::1] times,
        Py_ssize_t first_row,
        Py_ssize_t repeats,
        bint by_row=False,
    ):
        """Add (candidates, rows, responses) to `counts`, (candidates, size), in row order.

        Row r answers list (first_row + r) // repeats. It goes to that list's group, or to group r
        if `by_row`.
        """
        cdef int16_t[WITH_MARGINS] outputs, train_outputs
        cdef Py_ssize_t[MAX_ITEMS] fetched
        cdef Py_ssize_t row, candidate, k, n_active = 0, repeat = first_row % repeats
        cdef const int16_t* twin = NULL
        cdef list memory = []
        cdef const Counter** active = <const Counter**>reserve(memory, 8 * self.n_counters)
        cdef Trial t
        t.similarities = <double*>reserve(memory, 8 * self.width * whole_blocks(self.width))
        t.walk.output, t.train_output = off_list(outputs), off_list(train_outputs)
        t.walk.n_items, t.index, t.times, t.fetched = 0, first_row // repeats, NULL, fetched
        memset(fetched, -1, sizeof(fetched))
        with nogil:
            for row in range(recalls.shape[1]):
                if row == 0 or repeat == 0:
                    if self.twins is not None:
                        twin = &self.twins[t.index, 0]
                    start_list(&t.walk, self.list_length[t.index], twin)
                    n_active = 0
                    for k in range(self.n_counters):
                        active[n_active] = &self.counters[k]
                        n_active += self.counters[k].group[t.index] >= 0
                for candidate in range(recalls.shape[0] if n_active else 0):
                    walk_through(
                        &t.walk,
                        &recalls[candidate, row, 0] if recalls.shape[2] else NULL,
                        recalls.shape[2],
                        self.max_recalls,
                    )
                    if times is not None and recalls.shape[2]:
                        t.times = &times[candidate, row, 0]
                    for k in range(n_active):
                        self.count(active[k], &t, &counts[candidate, 0], row if by_row else -1)
                repeat += 1
                if repeat == repeats:
                    repeat = 0
                    t.index += 1

    cdef inline void count(
        self, const Counter* c, Trial* t, double* counts, Py_ssize_t group
    ) noexcept nogil:
        cdef Py_ssize_t labeling, row = t.index, n_cells = c.n_series * c.n_points
        counts += c.offset + 2 * n_cells * (c.group[t.index] if group < 0 else group)
        for labeling in range(c.n_labelings):
            if c.labelings:
                row = c.labelings[t.index * c.n_labelings + labeling]
            t.labels = c.labels + row * self.width
            c.count(c, t, counts, counts + n_cells)

    def means(self, const double[:, ::1] counts, double[:, ::1] out):
        """Average hits / chances over the groups that had a chance. Other cells are left."""
        cdef Py_ssize_t candidate, k, n_cells, cell, column, _, n_defined
        cdef const double* hits
        cdef double total
        with nogil:
            for candidate in range(counts.shape[0]):
                column = 0
                for k in range(self.n_counters):
                    n_cells = self.counters[k].n_series * self.counters[k].n_points
                    for cell in range(n_cells):
                        hits = &counts[candidate, self.counters[k].offset + cell]
                        total = n_defined = 0
                        for _ in range(self.counters[k].n_groups):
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
    const int16_t[:, ::1] twins,
    int16_t[:, ::1] out,
):
    """Copy each row's valid recalls to the start of its row of `out`."""
    cdef int16_t[WITH_MARGINS] outputs
    cdef Py_ssize_t row, output
    cdef Walk walk
    walk.output, walk.n_items = off_list(outputs), 0
    with nogil:
        for row in range(recalls.shape[0] if recalls.shape[1] else 0):
            start_list(&walk, list_length[row], NULL if twins is None else &twins[row, 0])
            walk_through(&walk, &recalls[row, 0], recalls.shape[1], MAX_ITEMS)
            for output in range(walk.n_recalls):
                out[row, output] = walk.item[output] + 1
