# The counters: what each measure adds up over one row of responses. Included by _measures.pyx.
#
# Each takes its tables in `c` and the row in `t`, and adds to its cells of `hits` and `chances`.

cdef enum:
    LAG_BLOCK = 16
    KNOT_BLOCK = 8

ctypedef fused score:
    int16_t
    double

# Minus the distance from position MAX_ITEMS.
cdef int16_t[2 * MAX_ITEMS] NEARNESS = [-abs(k - MAX_ITEMS) for k in range(2 * MAX_ITEMS)]


cdef struct Trial:
    # One row of responses, and the list that they answer.
    Walk walk
    Py_ssize_t n_responses
    const int16_t* responses
    const double* times      # like the next two, by response and NULL if not given
    const int32_t* words
    const uint8_t* rejected
    Py_ssize_t index         # of the list
    Py_ssize_t labeling      # where the list's row of `labels` starts
    const int32_t* labels    # that row
    int16_t* train_output    # scratch, like Walk.output
    double* similarities     # scratch: row i holds each item's similarity to item i ...
    Py_ssize_t* fetched      # ... if this holds the list's index


ctypedef void (*Count)(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil

cdef struct Counter:
    Count count
    Py_ssize_t offset  # of its (groups, 2, series, points) among one candidate's counts
    Py_ssize_t n_groups
    Py_ssize_t n_series
    Py_ssize_t n_points
    const int32_t* group      # by list; negative for one that does not count
    const int32_t* labelings  # (lists, n_labelings): the rows of `labels` to count a list under
    Py_ssize_t n_labelings
    Py_ssize_t n_shuffles     # random orders of the recalls to count in place of the real one
    # Each function says what it takes the rest for.
    const int32_t* labels     # (lists, width)
    const int32_t* trains     # (lists, width)
    const int32_t* indices
    Py_ssize_t n_indices
    const int64_t* keys
    Py_ssize_t n_keys
    const double* pairs       # (rows, pairs_width)
    Py_ssize_t pairs_width
    const double* blocks      # (lists, width, blocks_width)
    Py_ssize_t blocks_width
    const double* weights
    const double* edges
    Py_ssize_t first
    Py_ssize_t stop


cdef inline void add_ones(double* cells, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t cell
    for cell in range(count):
        cells[cell] += 1


cdef inline void add_word(
    const Walk* walk, Py_ssize_t output, Py_ssize_t first, double* cells
) noexcept nogil:
    """Add 1 at every position of the word recalled at `output`. Cell 0 is position `first`."""
    cdef Py_ssize_t position = walk.item[output]
    while position >= 0:
        if position >= first:
            cells[position - first] += 1
        position = next_position(walk.same_word, position)


cdef void serial_position(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    cdef Py_ssize_t output
    add_ones(chances, t.walk.n_items)
    for output in range(t.walk.n_recalls):
        if likely(t.walk.same_word == NULL):
            hits[t.walk.item[output]] += 1
        else:
            add_word(&t.walk, output, 0, hits)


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
            item = next_position(t.walk.same_word, item)


cdef void recall_by_train(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    """Each train's share of items recalled. Labels are cells, and equal along a train."""
    cdef Py_ssize_t item = 0, start, n_recalled
    while item < t.walk.n_items:
        start, n_recalled = item, 0
        while item < t.walk.n_items and t.labels[item] == t.labels[start]:
            n_recalled += t.walk.output[item] != NEVER
            item += 1
        hits[t.labels[start]] += n_recalled / <double>(item - start)
        chances[t.labels[start]] += 1


cdef void nth_recall(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    """The points are the positions from `first` on."""
    cdef Py_ssize_t output, item
    for output in range(min(c.n_series, t.walk.n_recalls)):
        add_word(&t.walk, output, c.first, hits + output * c.n_points)
        if output == 0:
            add_ones(chances, t.walk.n_items - c.first)
        else:
            for item in range(c.first, t.walk.n_items):
                chances[output * c.n_points + item - c.first] += t.walk.output[item] >= output


cdef void stopping(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    hits[t.walk.n_recalls] += 1
    add_ones(chances, t.walk.n_recalls + 1)


cdef void recall_count(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    hits[0] += t.walk.n_recalls
    chances[0] += 1


cdef void lag(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    count_lags(c, &t.walk, t.walk.output, NULL, hits, chances)


cdef void train_lag(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    """Labels number the trains. One can be reached until the last of its items is recalled."""
    cdef Py_ssize_t item
    cdef int16_t last = OFF_LIST
    for item in range(t.walk.n_items):
        # All bits set is OFF_LIST, which starts a train afresh without a branch.
        last |= -(t.labels[item] != t.labels[max(item - 1, 0)])
        last = max(last, t.walk.output[item])
        t.train_output[t.labels[item]] = last
    count_lags(c, &t.walk, t.train_output, t.labels, hits, chances)
    for item in range(whole_blocks(t.labels[t.walk.n_items - 1] + 1)):
        t.train_output[item] = OFF_LIST


cdef void compound_lag(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    """`lag` after a transition of lag d, in series keys[n_keys // 2 + d] unless that is -1."""
    cdef int16_t[MAX_ITEMS] arrival, series_of
    cdef Py_ssize_t k, series, n_transitions = t.walk.n_transitions
    cdef Counter one = c[0]
    one.n_series = 1
    for k in range(n_transitions):
        arrival[k], series_of[k] = t.walk.arrival[k], -1
        if k and arrival[k - 1] == arrival[k] - 1:
            series_of[k] = c.keys[c.n_keys // 2 + shortest_lag(&t.walk, arrival[k - 1])]
    for series in range(c.n_series):
        t.walk.n_transitions = 0
        for k in range(n_transitions):
            t.walk.arrival[t.walk.n_transitions] = arrival[k]
            t.walk.n_transitions += series_of[k] == series
        lag(&one, t, hits + series * c.n_points, chances + series * c.n_points)
    t.walk.n_transitions = n_transitions
    memcpy(t.walk.arrival, arrival, n_transitions * sizeof(int16_t))


cdef inline Py_ssize_t shortest_lag(const Walk* walk, Py_ssize_t output) noexcept nogil:
    """The lag of the transition to `output`, between the nearest positions. A tie goes forward."""
    cdef Py_ssize_t step, target, origin = walk.item[output - 1], shortest = MAX_ITEMS
    while origin >= 0:
        target = walk.item[output]
        while target >= 0:
            step = target - origin
            if max(step, -step) - (step > 0) < max(shortest, -shortest):
                shortest = step
            target = next_position(walk.same_word, target)
        origin = next_position(walk.same_word, origin)
    return shortest


cdef struct Lags:
    # Counts for a block of lags. Its fixed size keeps them in vector registers.
    int16_t made[LAG_BLOCK]
    int16_t possible[LAG_BLOCK]


cdef inline void count_lags(
    const Counter* c,
    const Walk* walk,
    const int16_t* last_output,
    const int32_t* places,
    double* hits,
    double* chances,
) noexcept nogil:
    """Lags between the items' places: their positions, unless `places` gives others.

    Only transitions that leave positions from `first` up to `stop` count. Series s takes those
    that leave outputs from edges[s] up to edges[s + 1], counted from 1. Each point is a lag, unless
    `indices` gives the point of each lag, or -1.
    """
    cdef Py_ssize_t n_lags = c.n_indices if c.indices else c.n_points
    cdef Py_ssize_t series, block, lane, cell
    cdef Lags lags
    for series in range(c.n_series):
        for block in range((n_lags + LAG_BLOCK - 1) // LAG_BLOCK):
            cell = block * LAG_BLOCK
            if likely(walk.same_word == NULL):
                lags = single_lags(c, walk, last_output, places, series, cell - n_lags // 2)
            else:
                lags = distinct_lags(c, walk, last_output, places, series, cell - n_lags // 2)
            for lane in range(min(<Py_ssize_t>LAG_BLOCK, n_lags - cell)):
                if c.indices == NULL:
                    hits[cell + lane] += lags.made[lane]
                    chances[cell + lane] += lags.possible[lane]
                elif c.indices[cell + lane] >= 0:
                    hits[c.indices[cell + lane]] += lags.made[lane]
                    chances[c.indices[cell + lane]] += lags.possible[lane]
        hits += c.n_points
        chances += c.n_points


cdef inline Lags single_lags(
    const Counter* c,
    const Walk* walk,
    const int16_t* last_output,
    const int32_t* places,
    Py_ssize_t series,
    Py_ssize_t first_lag,
) noexcept nogil:
    cdef int16_t first_output = <int16_t>c.edges[series]
    cdef int16_t stop_output = <int16_t>c.edges[series + 1]
    cdef Py_ssize_t transition, origin, target, start, lane
    cdef int16_t output, taken
    cdef Lags lags
    memset(&lags, 0, sizeof(lags))
    for transition in range(walk.n_transitions):
        output = walk.arrival[transition]
        origin, target = walk.item[output - 1], walk.item[output]
        if likely((first_output <= output < stop_output) and (c.first <= origin < c.stop)):
            start = (places[origin] if places else origin) + first_lag
            taken = (places[target] if places else target) - start
            for lane in range(LAG_BLOCK):
                lags.made[lane] += <int16_t>lane == taken
                lags.possible[lane] += last_output[start + lane] >= output
    return lags


cdef Lags distinct_lags(
    const Counter* c,
    const Walk* walk,
    const int16_t* last_output,
    const int32_t* places,
    Py_ssize_t series,
    Py_ssize_t first_lag,
) noexcept nogil:
    """`single_lags` for words with several positions: a lag counts at most once a transition."""
    cdef Py_ssize_t transition, origin, target, start, lane
    cdef int16_t output, taken
    cdef Lags lags, own
    memset(&lags, 0, sizeof(lags))
    for transition in range(walk.n_transitions):
        output = walk.arrival[transition]
        memset(&own, 0, sizeof(own))
        origin = walk.item[output - 1] if c.edges[series] <= output < c.edges[series + 1] else -1
        while origin >= 0:
            start = (places[origin] if places else origin) + first_lag
            target = walk.item[output] if c.first <= origin < c.stop else -1
            while target >= 0:
                taken = (places[target] if places else target) - start
                for lane in range(LAG_BLOCK):
                    own.made[lane] |= <int16_t>lane == taken
                    own.possible[lane] |= last_output[start + lane] >= output
                target = next_position(walk.same_word, target)
            origin = next_position(walk.same_word, origin)
        for lane in range(LAG_BLOCK):
            lags.made[lane] += own.made[lane]
            lags.possible[lane] += own.possible[lane]
    return lags


cdef struct Share:
    double hits
    double chances


cdef inline Share same_source(
    const Counter* c, const Trial* t, const int16_t* same_word, Py_ssize_t output
) noexcept nogil:
    """Whether the transition to `output` kept the source, and whether it counts, from 0 to 1.

    Labels are sources, and with `trains` only moves to another train count. Or else labels are
    rows of `pairs` and `weights`, which hold the two answers for each position of origin. Words
    studied twice take the mean over their pairs of positions.
    """
    cdef Py_ssize_t target, n_pairs = 0, origin = t.walk.item[output - 1]
    cdef Share share = Share(0, 0)
    cdef bint counts
    while origin >= 0:
        target = t.walk.item[output]
        while target >= 0:
            if c.pairs:
                share.hits += c.pairs[t.labels[target] * c.pairs_width + origin]
                share.chances += c.weights[t.labels[target] * c.pairs_width + origin]
            else:
                counts = not c.trains or (
                    c.trains[t.labeling + target] != c.trains[t.labeling + origin]
                )
                share.hits += counts & (t.labels[target] == t.labels[origin])
                share.chances += counts
            n_pairs += 1
            target = next_position(same_word, target)
        origin = next_position(same_word, origin)
    return share if n_pairs == 1 else Share(share.hits / n_pairs, share.chances / n_pairs)


cdef void source_kept(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    cdef Py_ssize_t transition
    cdef Share share, total = Share(0, 0)
    for transition in range(t.walk.n_transitions):
        if likely(t.walk.same_word == NULL):
            share = same_source(c, t, NULL, t.walk.arrival[transition])
        else:
            share = same_source(c, t, t.walk.same_word, t.walk.arrival[transition])
        total.hits += share.hits
        total.chances += share.chances
    hits[0] += total.hits
    chances[0] += total.chances


cdef inline int32_t n_alike_left(const Trial* t, int32_t source, int16_t output) noexcept nogil:
    """How many words with this label could be recalled at `output`."""
    cdef Py_ssize_t item
    cdef int32_t count = 0
    for item in range(t.walk.n_items):
        count += (t.labels[item] == source) & (t.walk.output[item] >= output)
    return count


cdef void source_taken(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    """Transitions that kept the source, of those that could. Labels as for `source_excess`."""
    cdef Py_ssize_t transition
    cdef int32_t source
    cdef int16_t output
    for transition in range(t.walk.n_transitions):
        output = t.walk.arrival[transition]
        source = t.labels[t.walk.item[output - 1]]
        hits[0] += t.labels[t.walk.item[output]] == source
        chances[0] += n_alike_left(t, source, output) > 0


cdef void source_excess(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    """Whether a transition kept the source, less the share of unrecalled words that had it.

    Labels are sources, and -1 at a word's later positions.
    """
    cdef Py_ssize_t transition
    cdef int32_t source
    cdef int16_t output
    for transition in range(t.walk.n_transitions):
        output = t.walk.arrival[transition]
        source = t.labels[t.walk.item[output - 1]]
        hits[source] += t.labels[t.walk.item[output]] == source
        hits[source] -= n_alike_left(t, source, output) / <double>(t.walk.n_words - output)
        chances[source] += 1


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
        if likely(t.walk.same_word == NULL):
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
        origin = next_position(walk.same_word, origin)
    for item in range(walk.n_items - 1, -1, -1):
        later = next_position(walk.same_word, item)
        if later >= 0:
            out[item] = max(out[item], out[later])
            out[later] = -NEVER


cdef inline const double* similarities_to(
    const Counter* c, Trial* t, Py_ssize_t origin
) noexcept nogil:
    """The support that the word at `origin` gives each word. Labels are rows of `pairs`.

    The pool's matrix is far from the cache, so all the rows that answer a list share one fetch.
    If there are `blocks`, they hold the same values list by list, and are read instead.
    """
    cdef double* row = t.similarities + origin * whole_blocks(t.walk.n_items)
    cdef Py_ssize_t item
    if t.fetched[origin] != t.index:
        t.fetched[origin] = t.index
        if c.blocks:
            memcpy(row, c.blocks + (t.labeling + origin) * c.blocks_width, 8 * t.walk.n_items)
        else:
            for item in range(t.walk.n_items):
                row[item] = c.pairs[t.labels[item] * c.pairs_width + t.labels[origin]]
        for item in range(t.walk.n_items if t.walk.same_word else 0):
            if t.walk.same_word[item] > item:
                row[t.walk.same_word[item]] = -DBL_MAX
    return row


cdef void similarity_rank(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    """Point k ranks by the recall k + 1 back. All count the ends of chains of n_points moves."""
    cdef Py_ssize_t point, transition, output, origin, count, first = c.n_points - 1
    cdef double total
    for point in range(c.n_points):
        total = count = 0
        for transition in range(first, n_ranked(&t.walk)):
            output = t.walk.arrival[transition]
            if t.walk.arrival[transition - first] == output - first:
                origin = t.walk.item[output - 1 - point]
                total += percentile(&t.walk, output, similarities_to(c, t, origin))
                count += 1
        hits[point] += total
        chances[point] += count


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


cdef inline void count_times(
    const Counter* c, Trial* t, int keeps_source, double* hits, double* chances
) noexcept nogil:
    """The times of the transitions that keep the source (1), that change it (0) or of all (-1)."""
    cdef Py_ssize_t transition, output, column
    cdef double weight = 1
    for transition in range(min(t.walk.n_transitions, c.n_points) if t.times else 0):
        output = t.walk.arrival[transition]
        column = t.walk.column[output]
        if output <= c.n_points and has_time(t, column) and has_time(t, column - 1):
            if keeps_source >= 0:
                weight = same_source(c, t, t.walk.same_word, output).hits
                weight = weight if keeps_source else 1 - weight
            hits[output - 1] += weight * (t.times[column] - t.times[column - 1])
            chances[output - 1] += weight


cdef void time_between(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    count_times(c, t, -1, hits, chances)


cdef void time_to_keep(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    count_times(c, t, 1, hits, chances)


cdef void time_to_shift(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    count_times(c, t, 0, hits, chances)


cdef inline void share_waits(
    const Counter* c, const double* log_waits, Py_ssize_t n_waits, double* hits, double* chances
) noexcept nogil:
    """Split each wait between the two knots around it, by how near it is to each.

    Every wait is taken across every gap between knots: that vectorises, where a search branches.
    """
    cdef Py_ssize_t block, first, wait, lane
    cdef double[KNOT_BLOCK] passed  # how much of each gap the waits covered
    cdef double covered, reached = n_waits
    for block in range((c.n_points + KNOT_BLOCK - 1) // KNOT_BLOCK):
        first = block * KNOT_BLOCK
        memset(passed, 0, sizeof(passed))
        for wait in range(n_waits):
            for lane in range(KNOT_BLOCK):
                covered = (log_waits[wait] - c.edges[first + lane]) * c.weights[first + lane]
                passed[lane] += min(max(covered, 0.0), 1.0)
        for lane in range(min(<Py_ssize_t>KNOT_BLOCK, c.n_points - first)):
            hits[first + lane] += reached - passed[lane]
            chances[first + lane] += n_waits
            reached = passed[lane]


cdef void time_shares(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    """Series s takes the waits for outputs from indices[s] up to indices[s + 1], counted from 0.

    `edges` holds the logs of the knots, and `weights` 1 / the gap to the next. Both are padded with
    KNOT_BLOCK zeros.
    """
    cdef double[MAX_ITEMS] log_waits
    cdef Py_ssize_t series, output, column, n_waits
    cdef double wait
    for series in range(c.n_series if t.times else 0):
        n_waits = 0
        for output in range(c.indices[series], min(c.indices[series + 1], t.walk.n_recalls)):
            column = t.walk.column[output]
            if output and (t.walk.column[output - 1] != column - 1 or not has_time(t, column - 1)):
                continue
            if has_time(t, column):
                wait = t.times[column] - (t.times[column - 1] if output else 0)
                log_waits[n_waits] = log(max(wait, DBL_MIN))
                n_waits += 1
        share_waits(c, log_waits, n_waits, hits, chances)
        hits += c.n_points
        chances += c.n_points


cdef inline Py_ssize_t list_lag(const Counter* c, const Trial* t, Py_ssize_t column) noexcept nogil:
    """How many lists back an intrusion was last studied; 0 if not earlier in the session.

    Gives -1 for any other response, and for a word that has intruded on this list already.
    With the lists in order of session, `indices` holds each one's rank, its place in its session
    and the number of lists. `keys` holds word × lists + rank for everything studied, sorted.
    """
    cdef Py_ssize_t earlier, half, low = 0, size = c.n_keys
    cdef const int32_t* place = c.indices + 3 * t.index
    if t.responses[column] >= 0:
        return -1
    if t.words == NULL or t.words[column] < 0:
        return 0
    for earlier in range(column):
        if t.words[earlier] == t.words[column]:
            return -1
    cdef int64_t key = <int64_t>t.words[column] * place[2] + place[0]
    while size > 1:
        half = size // 2
        low += half if c.keys[low + half] < key else 0
        size -= half
    return key - c.keys[low] if 0 < key - c.keys[low] <= place[1] else 0


cdef void intrusions(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    """Those with a list lag from `first` up to `stop`, per list."""
    cdef Py_ssize_t column
    for column in range(t.n_responses):
        if t.responses[column] < 0:
            hits[0] += c.first <= list_lag(c, t, column) < c.stop
    chances[0] += 1


cdef void intrusion_lag(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    cdef Py_ssize_t column, lag
    for column in range(t.n_responses):
        lag = list_lag(c, t, column)
        if lag > 0:
            add_ones(chances, c.n_points)
            if lag <= c.n_points:
                hits[lag - 1] += 1


cdef void repetitions(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    cdef Py_ssize_t column, n_on_list = 0
    for column in range(t.n_responses):
        n_on_list += t.responses[column] > 0
    hits[0] += n_on_list - t.walk.n_recalls
    chances[0] += 1


cdef void rejected_valid(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    cdef Py_ssize_t output
    for output in range(t.walk.n_recalls if t.rejected else 0):
        hits[0] += t.rejected[t.walk.column[output]]
        chances[0] += 1


cdef void rejected_prior(const Counter* c, Trial* t, double* hits, double* chances) noexcept nogil:
    cdef Py_ssize_t column
    for column in range(t.n_responses if t.rejected else 0):
        if list_lag(c, t, column) > 0:
            hits[0] += t.rejected[column]
            chances[0] += 1


cdef dict COUNTS = {
    "serial_position": <size_t>serial_position,
    "recall_by_label": <size_t>recall_by_label,
    "recall_by_train": <size_t>recall_by_train,
    "nth_recall": <size_t>nth_recall,
    "stopping": <size_t>stopping,
    "recall_count": <size_t>recall_count,
    "lag": <size_t>lag,
    "compound_lag": <size_t>compound_lag,
    "train_lag": <size_t>train_lag,
    "source_kept": <size_t>source_kept,
    "source_taken": <size_t>source_taken,
    "source_excess": <size_t>source_excess,
    "temporal_rank": <size_t>temporal_rank,
    "similarity_rank": <size_t>similarity_rank,
    "similarity_bin": <size_t>similarity_bin,
    "first_time": <size_t>first_time,
    "time_between": <size_t>time_between,
    "time_to_keep": <size_t>time_to_keep,
    "time_to_shift": <size_t>time_to_shift,
    "time_shares": <size_t>time_shares,
    "intrusions": <size_t>intrusions,
    "intrusion_lag": <size_t>intrusion_lag,
    "repetitions": <size_t>repetitions,
    "rejected_valid": <size_t>rejected_valid,
    "rejected_prior": <size_t>rejected_prior,
}
