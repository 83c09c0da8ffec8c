# Part of _choice.pyx: the likelihood of given recalls, in float64 or in float32.
#
# Context moves from node to node of `_paths.pxi`, and the weights of each node are kept. Each list
# then collects its probabilities along its path. A list that float32 cannot resolve is scored
# again in float64.

cdef enum:
    CHUNK = 32  # nodes that are weighed together
    RING = 2 * BATCH  # nodes whose states are kept
    ROWS_PER_PLAN = 1024

cdef double UNRESOLVED = 1  # in place of a log-likelihood


cdef struct Chunk:
    Node* nodes  # of the whole batch
    Py_ssize_t first
    Py_ssize_t stop
    Py_ssize_t n_networks
    Py_ssize_t ring  # a node's number & ring is the place of its state
    Py_ssize_t apart  # from one state to the next
    bint has_sources


cdef class Workspace:
    """What scoring needs in one precision. Arrays by node have that precision."""

    cdef Networks networks
    cdef list memory
    # For the latest RING nodes.
    cdef void* states
    cdef void* available  # [node][item], 1 or 0
    # For the latest CHUNK nodes.
    cdef void* scratch  # [node][item]
    # For every node of a batch.
    cdef void* masked  # [node][item], though the power rule keeps only a chunk
    cdef void* weights  # [node][item]
    cdef void* tops
    cdef void* totals  # 0 where the weights are unresolved
    cdef Supports* splits
    cdef void* others  # 1 everywhere, but for one 0 in the middle if recalled items drop out

    def __init__(self, Paths paths, Py_ssize_t item_size):
        cdef Parameters* settings = &paths.in_use
        cdef Py_ssize_t n = paths.lists.n_items, size = padded(n, item_size), row = size * item_size
        cdef Py_ssize_t i, n_nodes = paths.most_lists * (n + 1) + CHUNK
        cdef bint is_kept
        cdef Study study = Study(paths.lists, item_size, settings.equations != 0)
        self.networks = Networks(study, paths.most_networks)
        self.memory = []
        self.states = reserve(self.memory, RING * self.networks.whole_state_bytes)
        self.available = reserve(self.memory, RING * row)
        self.scratch = reserve(self.memory, CHUNK * row)
        self.masked = reserve(self.memory, (n_nodes if settings.choice else CHUNK) * row)
        self.weights = reserve(self.memory, n_nodes * row)
        self.tops = reserve(self.memory, n_nodes * item_size)
        self.totals = reserve(self.memory, n_nodes * item_size)
        self.splits = <Supports*>reserve(self.memory, n_nodes * sizeof(Supports))
        self.others = reserve(self.memory, 2 * row)
        for i in range(2 * size):
            is_kept = i != size or settings.allow_repeated_recalls != 0
            if item_size == sizeof(float):
                (<float*>self.others)[i] = is_kept
            else:
                (<double*>self.others)[i] = is_kept


cdef class Scorer:
    """Scores lists of one length, whose first `n_recalls` recalls must be scorable.

    Later candidates must have the settings of these, and a 0 wherever all of these have one. One
    thread at a time may use it.
    """

    cdef Lists lists
    cdef Paths paths
    cdef Workspace double_space, single_space  # the latter is None unless float32 is wanted
    cdef Parameters* settings  # the candidate, for what all its lists share
    cdef Stops stops
    cdef Py_ssize_t work
    cdef Py_ssize_t[::1] first_batches  # by group

    # By network of the batch.
    cdef double sensitivity[BATCH]
    cdef StopRule rules[BATCH]
    cdef Py_ssize_t n_words[BATCH]

    def __init__(
        self, const double[:, ::1] candidates, given, Py_ssize_t n_items, recalls, n_recalls,
        bint single, Py_ssize_t capacity, Py_ssize_t n_groups=1,
    ):
        self.lists = Lists(given, n_items)
        self.paths = Paths(self.lists, candidates, recalls, n_recalls, capacity, n_groups)
        self.double_space = Workspace(self.paths, sizeof(double))
        self.single_space = Workspace(self.paths, sizeof(float)) if single else None

    def set_groups(self, const int64_t[::1] rows, const int64_t[::1] starts):
        """Group g is rows[starts[g]:starts[g + 1]]."""
        cdef Py_ssize_t group
        self.paths.n_batches = self.paths.n_lists = 0
        self.first_batches = np.zeros(starts.shape[0], dtype=np.intp)
        for group in range(starts.shape[0] - 1):
            self.paths.add(rows[starts[group]:starts[group + 1]])
            self.first_batches[group + 1] = self.paths.n_batches

    def score_groups(self, const double[:, ::1] candidates, double[::1] scores):
        """Write scores[row], with a candidate for each group."""
        cdef Py_ssize_t c
        with nogil:
            for c in range(candidates.shape[0]):
                self.run(
                    &candidates[c, 0], self.first_batches[c], self.first_batches[c + 1], &scores[0]
                )

    cdef void run(
        self, const double* candidate, Py_ssize_t first, Py_ssize_t stop, double* scores
    ) noexcept nogil:
        """Write scores[row] for the lists of a range of batches."""
        cdef double found[BATCH]
        cdef Py_ssize_t b, i
        cdef bint is_single = self.single_space is not None, is_resolved
        cdef Batch* batch
        self.settings = <Parameters*>candidate
        self.double_space.networks.use(candidate)
        if is_single:
            self.single_space.networks.use(candidate)
        for b in range(first, stop):
            batch, is_resolved = &self.paths.batches[b], is_single
            if is_single:
                score_batch(self, self.single_space, batch, found, <float>0)
                for i in range(batch.n_lists):
                    scores[batch.rows[i]] = found[i]
                    is_resolved &= found[i] != UNRESOLVED
            if not is_resolved:
                score_batch(self, self.double_space, batch, found, <double>0)
                for i in range(batch.n_lists):
                    if not is_single or scores[batch.rows[i]] == UNRESOLVED:
                        scores[batch.rows[i]] = found[i]


cdef inline void copy_row(reals out, real* row, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        out[i] = row[i]


cdef void score_batch(
    Scorer scorer, Workspace space, Batch* batch, double* scores, real precision
) noexcept nogil:
    """scores[i] ← the log-likelihood of list i. Only the type of `precision` matters."""
    cdef Py_ssize_t i, row
    cdef Py_ssize_t apart = padded(space.networks.whole_state_bytes // sizeof(real), sizeof(real))
    cdef real* states = <real*>space.states
    cdef Context* contexts = space.networks.contexts
    cdef double products[BATCH]
    cdef Parameters own
    cdef Parameters* p
    cdef Chunk chunk
    chunk.has_sources = False
    for i in range(batch.n_networks):
        row = batch.first_rows[i]
        p = scorer.lists.parameters(<double*>scorer.settings, row, &own)
        if batch.n_networks == batch.n_lists:  # no table is shared
            space.networks.begin_for(
                i, p, row, &scorer.paths.recalls[row, 0], scorer.paths.n_recalls[row]
            )
        else:
            space.networks.begin(i, p, row, 0, 1)
        copy_row(states + i * apart, <real*>contexts[i].state, apart)
        chunk.has_sources |= contexts[i].n_sources > 0
        scorer.sensitivity[i] = sensitivity_of(p)
        if i and not scorer.lists.varies_by_list:
            scorer.rules[i] = scorer.rules[0]
        else:
            scorer.rules[i] = stop_rule(p, scorer.lists.n_items)

    chunk.nodes, chunk.n_networks, chunk.apart = batch.nodes, batch.n_networks, apart
    # A smaller ring serves a smaller batch, and leaves more of the cache to its tables.
    chunk.ring = (RING if 2 * batch.n_lists > CHUNK else CHUNK) - 1
    for i in range((batch.n_nodes + CHUNK - 1) // CHUNK):
        chunk.first, chunk.stop = i * CHUNK, min((i + 1) * CHUNK, batch.n_nodes)
        weigh_nodes(scorer, space, batch, chunk, precision)

    for i in range(BATCH):
        products[i] = 1
    for i in range(batch.n_lists):
        scores[i] = follow_path(scorer, space, batch, i, &products[i], precision)
    take_logs(&products[0], padded(batch.n_lists, sizeof(double)))
    for i in range(batch.n_lists):
        scores[i] += 0 if scores[i] == UNRESOLVED else M_LN2 * products[i]


cdef inline void drift_nodes(
    Chunk chunk, Context* contexts, bint is_features, real* states
) noexcept nogil:
    """Move temporal context, or else the feature layer, from each node's parent to the node."""
    cdef Py_ssize_t i, row = 2 * padded(contexts.n_items, sizeof(real))
    cdef real rates[BATCH]
    cdef real slacks[BATCH]
    cdef real* tables[BATCH]
    cdef real* before
    cdef real rho
    cdef double rate
    cdef Node node
    for i in range(chunk.n_networks):
        rate = contexts[i].feature_drift_rate if is_features else contexts[i].recall_drift_rate
        rates[i], slacks[i] = rate, slack_of(rate)
        tables[i] = <real*>(contexts[i].features if is_features else contexts[i].table)
    for i in range(max(chunk.first, chunk.n_networks), chunk.stop):
        node = chunk.nodes[i]
        before = states + (node.parent & chunk.ring) * chunk.apart
        rho = retention_at(slacks[node.network], rates[node.network] * before[node.item])
        blend_into(
            states + (i & chunk.ring) * chunk.apart, rho, before, rates[node.network],
            tables[node.network] + node.item * row, row,
        )


cdef inline void weigh_nodes(
    Scorer scorer, Workspace space, Batch* batch, Chunk chunk, real precision
) noexcept nogil:
    """Find the states and the weights of a chunk of nodes."""
    cdef Py_ssize_t i, first = chunk.first, count = chunk.stop - first, apart = chunk.apart
    cdef Py_ssize_t size = padded(scorer.lists.n_items, sizeof(real))
    cdef bint softmax = scorer.settings.choice != 0
    cdef bint has_more = chunk.has_sources or scorer.lists.has_cue or scorer.lists.has_features
    cdef real* all_states = <real*>space.states
    cdef real* all_available = <real*>space.available
    cdef real* states = all_states + (first & chunk.ring) * apart
    cdef real* available = all_available + (first & chunk.ring) * size
    cdef real* others = <real*>space.others + size
    cdef real* y = <real*>space.masked + softmax * first * size
    cdef real* weights = <real*>space.weights + first * size
    cdef real* tops = <real*>space.tops + first
    cdef real* totals = <real*>space.totals + first
    cdef real* scratch = <real*>space.scratch
    cdef real* supports[CHUNK]
    cdef real sensitivities[CHUNK]
    cdef real words[MAX_ROW]
    cdef real* earlier
    cdef real* kept
    cdef Context* contexts = space.networks.contexts
    cdef Context context
    cdef Node* nodes = chunk.nodes + first
    cdef Py_ssize_t n_roots = max(0, chunk.n_networks - first)

    drift_nodes(chunk, contexts, False, all_states)
    if scorer.lists.has_features:
        drift_nodes(chunk, contexts, True, all_states + contexts.feature_state)
    for i in range(n_roots, count if chunk.has_sources else 0):
        drift_sources(
            &contexts[nodes[i].network], states + i * apart + 2 * size,
            all_states + (nodes[i].parent & chunk.ring) * apart + 2 * size, nodes[i].item,
        )
    for i in range(CHUNK):
        supports[i] = states + i * apart + size
    for i in range(count if has_more else 0):
        context = contexts[nodes[i].network]
        context.state = states + i * apart
        if context.cues != NULL and i >= n_roots:
            context.cue = <real*>context.cues + nodes[i].item * size
        supports[i] = support(&context, scratch + i * size)

    for i in range(count):
        if i < n_roots:
            scorer.n_words[i] = mark_available(scorer.lists, batch.first_rows[i], &words[0])
            earlier = kept = words
        else:
            earlier = all_available + (nodes[i].parent & chunk.ring) * size
            kept = others - nodes[i].item
        mask_row(y + i * size, available + i * size, supports[i], earlier, kept, softmax, size)
        sensitivities[i] = scorer.sensitivity[nodes[i].network]
    for i in range(count if scorer.settings.stopping == SUPPORT_RATIO else 0):
        space.splits[first + i] = split_support(
            scorer.lists, batch.first_rows[nodes[i].network], supports[i], available + i * size
        )
    weigh_rows(weights, y, available, tops, &sensitivities[0], softmax, count, size)
    reduce_rows(totals, weights, True, count, size, scratch)
    if real is float:
        for i in range(count):
            totals[i] = totals[i] if resolves(tops[i], sensitivities[i], softmax) else 0


cdef inline bint resolves(float top, float sensitivity, bint softmax) noexcept nogil:
    """Whether float32 gives a node's weights to about five digits.

    Its tables hold supports from 2^-66 to 2^27, so a smaller one must have no weight to speak of.
    The sensitivity magnifies their rounding errors.
    """
    cdef bint by_power = (-50 < top) & (top < 27) & (sensitivity * (top + <float>66) > 30)
    return (sensitivity * top < 100) & (top < 100) if softmax else by_power & (sensitivity < 100)


cdef inline double follow_path(
    Scorer scorer, Workspace space, Batch* batch, Py_ssize_t i, double* factor, real precision
) noexcept nogil:
    """The log-likelihood of list i of the batch, but for the logarithm of `factor`."""
    cdef Py_ssize_t n = scorer.lists.n_items, size = padded(n, sizeof(real))
    cdef Py_ssize_t k, node, first = 0, count = scorer.paths.n_recalls[batch.rows[i]]
    cdef const int16_t* recalls = &scorer.paths.recalls[batch.rows[i], 0]
    cdef int16_t* path = batch.paths + i * (n + 1)
    cdef real* weights = <real*>space.weights
    cdef real* totals = <real*>space.totals
    cdef double chosen = 1, total = 1, score = 0
    cdef Py_ssize_t network = batch.networks[i]
    cdef bint softmax = scorer.settings.choice != 0
    while first < count:
        if first:
            score += log(chosen / total)
            chosen = total = 1
        # No probability is below 2^-32, so that the product of 30 cannot underflow.
        for k in range(first, min(first + 30, count)):
            node = path[k]
            total *= totals[node]
            if softmax:
                # Its weight can underflow, so the logarithm is taken from the support.
                score += M_LN2 * scorer.sensitivity[network] * (
                    (<real*>space.masked)[node * size + recalls[k] - 1] - (<real*>space.tops)[node]
                )
            else:
                chosen *= weights[node * size + recalls[k] - 1]
        if total == 0:
            return UNRESOLVED
        first += 30
    factor[0] = chosen / total

    cdef Stops* stops = &scorer.stops
    cdef StopRule* rule = &scorer.rules[network]
    cdef double exponents[MAX_ROW]
    cdef Supports split
    if scorer.settings.stopping == SUPPORT_RATIO:
        for k in range(count + 1):
            split = space.splits[path[k]]
            if real is float and k and not scorer.settings.allow_repeated_recalls:
                if not 1e-15 < fabs(split.recalled) < 1e8:
                    return UNRESOLVED
            exponents[k] = ratio_exponent(rule, split)
        score_stops(stops, scorer.settings, rule, scorer.n_words[network], exponents, count, n)
    elif stops.n_words != scorer.n_words[network] or not (
        stops.rule.intercept == rule.intercept and stops.rule.slope == rule.slope
    ):
        for k in range(n + 1):
            exponents[k] = stop_exponent(rule, progress_after(scorer.settings, k))
        score_stops(stops, scorer.settings, rule, scorer.n_words[network], exponents, n, n)
    return score + stops.scores[count]


def log_likelihood(
    const double[:, ::1] candidates,
    given,
    Py_ssize_t n_items,
    const int64_t[::1] rows,
    recalls,
    n_recalls,
    double[:, ::1] scores,
    checkpoint,
):
    """Write scores[candidate, row] for `rows`, in float64."""
    cdef Py_ssize_t c, first = 0, step = max(4, WORK_PER_CHECKPOINT // (n_items * n_items))
    # Similarities should stay in the cache for all the candidates.
    step = min(step, rows.shape[0], 4 * BATCH if given.blocks is not None else ROWS_PER_PLAN)
    cdef Scorer scorer = Scorer(candidates, given, n_items, recalls, n_recalls, False, step)
    with nogil:
        while first < rows.shape[0]:
            scorer.paths.n_batches = scorer.paths.n_lists = 0
            scorer.paths.add(rows[first:first + step])
            for c in range(candidates.shape[0]):
                scorer.run(&candidates[c, 0], 0, scorer.paths.n_batches, &scores[c, 0])
                scorer.work += step * n_items * n_items
                if scorer.work > WORK_PER_CHECKPOINT:
                    scorer.work = 0
                    with gil:
                        checkpoint()
            first += step
