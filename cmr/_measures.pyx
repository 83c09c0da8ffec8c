"""Count the measures. Each cell of each is a ratio, hits / chances, of sums over lists."""

from libc.stdint cimport int16_t, int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from cmr._walk cimport (
    MAX_ITEMS,
    Unrecalled,
    Walk,
    count_unrecalled,
    is_unrecalled,
    n_candidates,
    next_recall,
    next_transition,
    start_walk,
    unrecalled_from,
)

cdef enum:
    LAG_BLOCK = 16

cdef uint32_t[LAG_BLOCK] LAG_BITS = [1 << lane for lane in range(LAG_BLOCK)]


cdef struct Trial:
    # One row of responses, and the list that they answer.
    const int16_t* responses
    const double* times
    Py_ssize_t n_responses
    Py_ssize_t n_items
    const int32_t* labels  # one per item; each counter says what it takes them for
    # The same for every row.
    const double* pairs
    Py_ssize_t pairs_width
    const double* edges
    Py_ssize_t n_series
    Py_ssize_t n_points


ctypedef void (*Counter)(const Trial* trial, double* hits, double* chances) noexcept nogil


cdef inline Walk walk_through(const Trial* trial, Unrecalled* storage) noexcept nogil:
    return start_walk(trial.responses, trial.n_responses, trial.n_items, storage)


cdef inline void add_ones(double* cells, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(count):
        cells[cell] += 1


cdef inline double pair_value(const Trial* trial, const Walk* walk, Py_ssize_t item) noexcept nogil:
    """The entry of `pairs` for a move to `item`. Labels are rows of `pairs`."""
    return trial.pairs[trial.labels[item] * trial.pairs_width + trial.labels[walk.previous]]


cdef inline void candidate_values(const Trial* trial, const Walk* walk, double* out) noexcept nogil:
    """The pair value of each unrecalled item, closed up. `out` needs one spare place."""
    cdef Py_ssize_t item, count = 0
    for item in range(trial.n_items):
        out[count] = pair_value(trial, walk, item)
        count += is_unrecalled(walk, item)


cdef inline double percentile(Py_ssize_t better, Py_ssize_t tied, Py_ssize_t rivals) noexcept nogil:
    """The share of its rivals that the recalled item beat, with a tie as half."""
    return (2 * (rivals - better) - tied) / <double>(2 * rivals)


cdef inline bint has_time(const Trial* trial, Py_ssize_t column) noexcept nogil:
    # The build lets the compiler assume that no float is NaN, so look at the exponent's bits.
    cdef uint64_t bits
    memcpy(&bits, trial.times + column, sizeof(bits))
    return (bits >> 52) & 0x7FF != 0x7FF


cdef inline Py_ssize_t count_recalls(const Trial* trial) noexcept nogil:
    cdef Unrecalled storage
    cdef Walk walk = walk_through(trial, &storage)
    while next_recall(&walk):
        pass
    return walk.output


cdef void serial_position(const Trial* trial, double* hits, double* chances) noexcept nogil:
    cdef Unrecalled storage
    cdef Walk walk = walk_through(trial, &storage)
    add_ones(chances, trial.n_items)
    while next_recall(&walk):
        hits[walk.item] += 1


cdef void recall_by_label(const Trial* trial, double* hits, double* chances) noexcept nogil:
    """Labels are the items' cells, or -1 for none."""
    cdef Unrecalled storage
    cdef Walk walk = walk_through(trial, &storage)
    cdef Py_ssize_t item
    for item in range(trial.n_items):
        if trial.labels[item] >= 0:
            chances[trial.labels[item]] += 1
    while next_recall(&walk):
        if trial.labels[walk.item] >= 0:
            hits[trial.labels[walk.item]] += 1


cdef void nth_recall(const Trial* trial, double* hits, double* chances) noexcept nogil:
    cdef Unrecalled storage
    cdef Walk walk = walk_through(trial, &storage)
    cdef Py_ssize_t output, item
    for output in range(trial.n_series):
        if not next_recall(&walk):
            return
        hits[output * trial.n_points + walk.item] += 1
        if output == 0:
            add_ones(chances, trial.n_items)
        else:
            for item in range(trial.n_items):
                chances[output * trial.n_points + item] += is_unrecalled(&walk, item)


cdef void lag(const Trial* trial, double* hits, double* chances) noexcept nogil:
    """Series s takes the transitions that leave outputs from edges[s] up to edges[s + 1]."""
    cdef Py_ssize_t series, block, cell
    for series in range(trial.n_series):
        for block in range((trial.n_points + LAG_BLOCK - 1) // LAG_BLOCK):
            cell = series * trial.n_points + block * LAG_BLOCK
            lag_block(trial, series, block * LAG_BLOCK, hits + cell, chances + cell)


cdef inline void lag_block(
    const Trial* trial, Py_ssize_t series, Py_ssize_t point, double* hits, double* chances
) noexcept nogil:
    # A block of fixed size keeps its running counts in vector registers.
    cdef Unrecalled storage
    cdef Walk walk = walk_through(trial, &storage)
    cdef Py_ssize_t first_output = <Py_ssize_t>trial.edges[series]
    cdef Py_ssize_t stop_output = <Py_ssize_t>trial.edges[series + 1]
    cdef Py_ssize_t first_lag = point - trial.n_points // 2
    cdef size_t n_lanes = min(<Py_ssize_t>LAG_BLOCK, trial.n_points - point)
    cdef size_t lane
    cdef uint32_t possible
    cdef int32_t[LAG_BLOCK] n_made, n_possible
    memset(n_made, 0, sizeof(n_made))
    memset(n_possible, 0, sizeof(n_possible))
    while next_transition(&walk):
        if first_output <= walk.output < stop_output:
            # Whether a lag is in the block cannot be predicted, so add 0 instead of branching.
            lane = walk.item - walk.previous - first_lag
            n_made[lane % LAG_BLOCK] += lane < n_lanes
            possible = <uint32_t>unrecalled_from(&walk, walk.previous + first_lag)
            for lane in range(<size_t>LAG_BLOCK):
                n_possible[lane] += (possible & LAG_BITS[lane]) != 0
    for lane in range(n_lanes):
        hits[lane] += n_made[lane]
        chances[lane] += n_possible[lane]


cdef void train_lag(const Trial* trial, double* hits, double* chances) noexcept nogil:
    """Labels number the trains, and so never fall along a list."""
    cdef Unrecalled storage
    cdef Walk walk = walk_through(trial, &storage)
    cdef Py_ssize_t max_lag = trial.n_points // 2
    cdef Py_ssize_t n_trains = trial.labels[trial.n_items - 1] + 1
    cdef Py_ssize_t item, train, start
    cdef int32_t[MAX_ITEMS] n_left
    memset(n_left, 0, n_trains * sizeof(int32_t))
    for item in range(trial.n_items):
        n_left[trial.labels[item]] += 1
    while next_recall(&walk):
        if walk.previous >= 0:
            start = trial.labels[walk.previous]
            for train in range(max(0, start - max_lag), min(n_trains, start + max_lag + 1)):
                chances[max_lag + train - start] += n_left[train] > 0
                hits[max_lag + train - start] += train == trial.labels[walk.item]
        n_left[trial.labels[walk.item]] -= 1


cdef void temporal_rank(const Trial* trial, double* hits, double* chances) noexcept nogil:
    cdef Unrecalled storage
    cdef Walk walk = walk_through(trial, &storage)
    cdef Py_ssize_t distance, nearer, mirror, count = 0
    cdef double total = 0
    while next_transition(&walk) and n_candidates(&walk) > 1:
        distance = max(walk.item - walk.previous, walk.previous - walk.item)
        nearer = count_unrecalled(&walk, walk.previous - distance + 1, walk.previous + distance)
        mirror = min(max(2 * walk.previous - walk.item, -1), walk.n_items)
        total += percentile(nearer, is_unrecalled(&walk, mirror), n_candidates(&walk) - 1)
        count += 1
    hits[0] += total
    chances[0] += count


cdef void same_label(const Trial* trial, double* hits, double* chances) noexcept nogil:
    cdef Unrecalled storage
    cdef Walk walk = walk_through(trial, &storage)
    cdef Py_ssize_t same = 0, count = 0
    while next_transition(&walk):
        same += trial.labels[walk.item] == trial.labels[walk.previous]
        count += 1
    hits[0] += same
    chances[0] += count


cdef void position_pair(const Trial* trial, double* hits, double* chances) noexcept nogil:
    """The mean of `pairs`, whose rows are labels and whose columns are serial positions."""
    cdef Unrecalled storage
    cdef Walk walk = walk_through(trial, &storage)
    while next_transition(&walk):
        hits[0] += trial.pairs[trial.labels[walk.item] * trial.pairs_width + walk.previous]
        chances[0] += 1


cdef void similarity_rank(const Trial* trial, double* hits, double* chances) noexcept nogil:
    cdef Unrecalled storage
    cdef Walk walk = walk_through(trial, &storage)
    cdef double[MAX_ITEMS + 1] others
    cdef Py_ssize_t other, closer, equal
    cdef double made
    while next_transition(&walk) and n_candidates(&walk) > 1:
        made = pair_value(trial, &walk, walk.item)
        candidate_values(trial, &walk, others)
        closer = equal = 0
        for other in range(n_candidates(&walk)):
            closer += others[other] > made
            equal += others[other] == made
        hits[0] += percentile(closer, equal - 1, n_candidates(&walk) - 1)
        chances[0] += 1


cdef void similarity_bin(const Trial* trial, double* hits, double* chances) noexcept nogil:
    """Point k takes the similarities above edges[k], up to and including edges[k + 1]."""
    cdef Unrecalled storage
    cdef Walk walk = walk_through(trial, &storage)
    cdef double[MAX_ITEMS + 1] others
    cdef Py_ssize_t point, other, inside
    cdef double made, low, high
    while next_transition(&walk):
        made = pair_value(trial, &walk, walk.item)
        candidate_values(trial, &walk, others)
        for point in range(trial.n_points):
            low, high = trial.edges[point], trial.edges[point + 1]
            inside = 0
            for other in range(n_candidates(&walk)):
                inside += (others[other] > low) & (others[other] <= high)
            hits[point] += (made > low) & (made <= high)
            chances[point] += inside


cdef void first_time(const Trial* trial, double* hits, double* chances) noexcept nogil:
    cdef Unrecalled storage
    cdef Walk walk = walk_through(trial, &storage)
    if next_recall(&walk) and has_time(trial, walk.column):
        hits[0] += trial.times[walk.column]
        chances[0] += 1


cdef void time_between(const Trial* trial, double* hits, double* chances) noexcept nogil:
    cdef Unrecalled storage
    cdef Walk walk = walk_through(trial, &storage)
    while next_transition(&walk) and walk.output <= trial.n_points:
        if has_time(trial, walk.column) and has_time(trial, walk.column - 1):
            hits[walk.output - 1] += trial.times[walk.column] - trial.times[walk.column - 1]
            chances[walk.output - 1] += 1


cdef void stopping(const Trial* trial, double* hits, double* chances) noexcept nogil:
    cdef Py_ssize_t count = count_recalls(trial)
    hits[count] += 1
    add_ones(chances, count + 1)


cdef void recall_count(const Trial* trial, double* hits, double* chances) noexcept nogil:
    hits[0] += count_recalls(trial)
    chances[0] += 1


cdef Counter counter_named(str name, bint has_times) except NULL:
    if name == "serial_position":
        return serial_position
    if name == "nth_recall":
        return nth_recall
    if name == "lag":
        return lag
    if name == "temporal_rank":
        return temporal_rank
    if name == "same_label":
        return same_label
    if name == "recall_by_label":
        return recall_by_label
    if name == "train_lag":
        return train_lag
    if name == "position_pair":
        return position_pair
    if name == "similarity_rank":
        return similarity_rank
    if name == "similarity_bin":
        return similarity_bin
    if name == "stopping":
        return stopping
    if name == "recall_count":
        return recall_count
    if name == "first_time" and has_times:
        return first_time
    if name == "time_between" and has_times:
        return time_between
    raise ValueError(f"there is no counter {name!r} for these arrays")


def add(
    str counter_name,
    double[:, :, :, :, ::1] counts,
    const int16_t[:, :, ::1] recalls,
    const double[:, :, ::1] times,
    Py_ssize_t first_row,
    Py_ssize_t repeats,
    const int32_t[::1] list_length,
    const int32_t[::1] group,
    bint by_row,
    const int32_t[:, ::1] labels,
    const int32_t[:, ::1] labelings,
    const double[:, ::1] pairs,
    const double[::1] edges,
):
    """Add rows of responses to `counts`, (candidates, groups, 2, series, points), in order.

    Row r answers list (first_row + r) // repeats. It goes to that list's group, or to group r if
    `by_row`, and is skipped if the list's group is negative. It is counted once under each row of
    `labels` that the list's row of `labelings` names.
    """
    cdef Counter counter = counter_named(counter_name, times is not None)
    cdef Py_ssize_t n_labelings = 1 if labelings is None else labelings.shape[1]
    cdef Py_ssize_t candidate, row, index, repeat, slot, labeling
    cdef double* hits
    cdef Trial trial
    memset(&trial, 0, sizeof(trial))
    trial.n_responses = recalls.shape[2]
    trial.n_series = counts.shape[3]
    trial.n_points = counts.shape[4]
    if pairs is not None:
        trial.pairs = &pairs[0, 0]
        trial.pairs_width = pairs.shape[1]
    if edges is not None:
        trial.edges = &edges[0]
    with nogil:
        for candidate in range(recalls.shape[0]):
            index = first_row // repeats
            repeat = first_row % repeats
            for row in range(recalls.shape[1]):
                if group[index] >= 0:
                    slot = row if by_row else group[index]
                    hits = &counts[candidate, slot, 0, 0, 0]
                    trial.n_items = list_length[index]
                    if trial.n_responses:
                        trial.responses = &recalls[candidate, row, 0]
                        if times is not None:
                            trial.times = &times[candidate, row, 0]
                    for labeling in range(n_labelings):
                        if labelings is not None:
                            trial.labels = &labels[labelings[index, labeling], 0]
                        elif labels is not None:
                            trial.labels = &labels[index, 0]
                        counter(&trial, hits, hits + trial.n_series * trial.n_points)
                repeat += 1
                if repeat == repeats:
                    repeat = 0
                    index += 1


def mean_ratios(const double[:, :, :, ::1] counts, double[:, ::1] out):
    """Average hits / chances over the groups that had a chance. Other cells of `out` are left."""
    cdef Py_ssize_t candidate, cell, group, n_defined
    cdef double total
    with nogil:
        for candidate in range(counts.shape[0]):
            for cell in range(counts.shape[3]):
                total = 0
                n_defined = 0
                for group in range(counts.shape[1]):
                    if counts[candidate, group, 1, cell] > 0:
                        total += (
                            counts[candidate, group, 0, cell] / counts[candidate, group, 1, cell]
                        )
                        n_defined += 1
                if n_defined:
                    out[candidate, cell] = total / n_defined


def close_up(const int16_t[:, ::1] recalls, const int32_t[::1] list_length, int16_t[:, ::1] out):
    """Copy each row's valid recalls to the start of its row of `out`."""
    cdef Unrecalled storage
    cdef Walk walk
    cdef Py_ssize_t row
    with nogil:
        for row in range(recalls.shape[0] if recalls.shape[1] else 0):
            walk = start_walk(&recalls[row, 0], recalls.shape[1], list_length[row], &storage)
            while next_recall(&walk):
                out[row, walk.output] = <int16_t>(walk.item + 1)
