"""Study a list, and write the table from which `_context.pxd` recalls it.

The table is in float32 or in float64, from this one source.
"""

from libc.string cimport memcpy

from cmr._kernels._lists cimport (
    DISTRACTOR_DRIFT,
    ENCODING_DRIFT,
    FEATURE_LEARNING,
    LEARNING,
    MAX_ROW,
    STRENGTH,
)
from cmr._kernels._matrices cimport allocate, encode, max_units, reinstated, reset
from cmr._kernels._memory cimport prefetch, reserve, zeros
from cmr._kernels._vector cimport doubles, larger, root, smaller


cdef inline real narrowed(double x, real* table) noexcept nogil:
    """x in the table's type. `CMR` refuses values past this bound, lest products overflow."""
    if real is float:
        return smaller(larger(x, -1e12), 1e12)
    else:
        return x


cdef inline const real* row_of(Study study, const real* first, Py_ssize_t j) noexcept nogil:
    """Row j of the similarities. The next list's are far from the cache, so send for them now."""
    prefetch(first + j * study.similarity_stride + study.next_block)
    return first + j * study.similarity_stride


cdef void closed_form(Study study, Parameters* p, double gain, real* table) noexcept nogil:
    """The table under the published equations, for a list in which no word repeats.

    Every input is then a new unit e_j, at right angles to all before it. Let b_j be context just
    before item j, t_j = ρ_j·b_j + β_j·e_j just after it, and kept_j the ρ of any distractor and
    shift between t_{j-1} and b_j. The item is bound to ℓ_j, which is t_j or b_j, and reinstates

        u_j = own_j·e_j + learned_j·ℓ_j        with own : learned = (1 − γ_j) : γ_j

    So u_j and φ_j·ℓ_j, the row that M_CF learns, lie in the plane of b_j and e_j. A vector y from
    before item j meets that plane only along b_j, and one from after it only along t_j:

        u_j·y = (u_j·b_j)·(b_j·y) for an earlier y        u_j·y = (u_j·t_j)·(t_j·y) for a later y

    Row j is therefore (u_j·b_j) times the row of b_j over the earlier items, plus (u_j·t_j) times
    the row of t_j over the later ones, plus item j's own terms. A sweep in each direction carries
    those two rows, which only shrink by ρ and gain one entry at each item: n² operations in all.
    """
    cdef Episode* e = study.episode
    cdef Py_ssize_t i, j, n = e.n_items, stride = padded(n, sizeof(real))
    cdef real after = p.learn_after_context_update != 0
    cdef real shift = retention(p.shift_drift_rate, 0.0)
    # Tiny, but it keeps the sweeps from denormal numbers, which some processors are slow on.
    cdef real floor = 1e-25 if real is float else 0
    cdef real one = 1, zero = 0

    # What was known before the list: M_CF[i, j] = common·S[i, j] + shared, and `itself` for i = j.
    cdef real common = narrowed(gain * p.semantic_scale, table)
    cdef real shared = narrowed(gain * p.shared_support, table)
    cdef real itself = narrowed(gain * p.item_support, table)

    # By item. Arrays on the stack cannot overlap the table, which lets the loops vectorise.
    cdef real beta[MAX_ROW]
    cdef real shrink[MAX_ROW]  # from t_{j-1} to t_j
    cdef real u_before[MAX_ROW]  # u_j·t_{j-1}
    cdef real u_after[MAX_ROW]  # u_j·t_j
    cdef real u_own[MAX_ROW]  # u_j·e_j
    cdef real a_before[MAX_ROW]  # the support that t_{j-1} gives item j, and so on
    cdef real a_after[MAX_ROW]
    cdef real a_own[MAX_ROW]
    cdef real rho, kept, phi, own, learned, scale, l_e, l_b, l_t
    for i in range(stride):
        beta[i] = e.values[ENCODING_DRIFT][i]
        rho = retention(e.values[ENCODING_DRIFT][i], zero)
        kept = retention(e.values[DISTRACTOR_DRIFT][i], zero)
        kept *= shift if e.shifts[i] else one
        phi = narrowed(gain * e.values[STRENGTH][i], table)
        # ℓ_j's overlaps with e_j, b_j and t_j.
        l_e = after * beta[i]
        l_b = rho if after else one
        l_t = one if after else rho
        learned = e.values[LEARNING][i]
        own = 1 - e.values[LEARNING][i]
        scale = one / root(own * own + learned * learned + (own + own) * learned * l_e)
        own *= scale
        learned *= scale
        shrink[i] = kept * rho
        u_before[i] = kept * learned * l_b
        u_after[i] = own * beta[i] + learned * l_t
        u_own[i] = own + learned * l_e
        a_before[i] = kept * phi * l_b
        a_after[i] = phi * l_t + beta[i] * itself
        a_own[i] = phi * (own * l_e + learned) + u_own[i] * itself

    cdef real delay = retention(p.retention_drift_rate, 0.0), back = p.start_drift_rate
    cdef real start = delay  # how much of the start unit is left
    for j in range(n):
        start *= shrink[j]
    delay *= retention(p.start_drift_rate, start)

    # One cache line of items at a time, so that the two rows stay in registers. Only the rows of
    # the line's own items have both earlier and later items in it.
    cdef Py_ssize_t line, first, stop, width = 64 // sizeof(real), size = 2 * stride
    cdef real q[16]
    cdef real a[16]
    cdef real given[16]
    cdef real* last_row
    cdef real* row
    cdef const real* column
    cdef const real* similarity
    cdef const real* same  # 1 at item j
    cdef real one_hot[32]
    for i in range(32):
        one_hot[i] = 0
    one_hot[16] = 1
    for line in range(stride // width):
        first = line * width
        stop = min(first + width, n)
        last_row = table + size * n + first
        for i in range(width):
            q[i] = a[i] = 0
        # Backward, with the row of t_j over the later items. It ends as that of the start unit.
        for j in range(stop - 1, first - 1, -1):
            row, same = table + size * j + first, &one_hot[16 + first - j]
            for i in range(width):
                row[i] = u_after[j] * q[i] + same[i]
                q[i] = shrink[j] * q[i] + (u_before[j] * same[i] + floor)
            for i in range(width):
                row[stride + i] = u_after[j] * a[i] + a_own[j] * same[i]
                a[i] = shrink[j] * a[i] + (a_before[j] * same[i] + floor)
        for j in range(first - 1, -1, -1):
            row = table + size * j + first
            for i in range(width):
                row[i] = u_after[j] * q[i]
                q[i] = shrink[j] * q[i] + floor
            for i in range(width):
                row[stride + i] = u_after[j] * a[i]
                a[i] = shrink[j] * a[i] + floor
        for i in range(width):
            last_row[i] = back * q[i]
            q[i] = 0
        for i in range(width):
            last_row[stride + i] = back * a[i]
            a[i] = 0

        # Forward, with the row of t_{j-1} over the earlier items, and what was known of all.
        column = <real*>study.similarity + first
        for j in range(first):
            row, similarity = table + size * j + first, row_of(study, column, j)
            for i in range(width):
                given[i] = common * similarity[i] + shared
            for i in range(width):
                row[stride + i] = u_before[j] * a[i] + (u_own[j] * given[i] + row[stride + i])
                a[i] = shrink[j] * a[i] + (beta[j] * given[i] + floor)
        for j in range(first, stop):
            row, similarity = table + size * j + first, row_of(study, column, j)
            same = &one_hot[16 + first - j]
            for i in range(width):
                given[i] = (common * similarity[i] + shared) * (one - same[i])
            for i in range(width):
                row[i] += u_before[j] * q[i]
                q[i] = shrink[j] * q[i] + (u_after[j] * same[i] + floor)
            for i in range(width):
                row[stride + i] = u_before[j] * a[i] + (u_own[j] * given[i] + row[stride + i])
                a[i] = shrink[j] * a[i] + (beta[j] * given[i] + (a_after[j] * same[i] + floor))
        for j in range(stop, n):
            row, similarity = table + size * j + first, row_of(study, column, j)
            for i in range(width):
                given[i] = common * similarity[i] + shared
            for i in range(width):
                row[i] = u_before[j] * q[i]
                q[i] = shrink[j] * q[i] + floor
            for i in range(width):
                row[stride + i] = u_before[j] * a[i] + u_own[j] * given[i]
                a[i] = shrink[j] * a[i] + (beta[j] * given[i] + floor)
        for i in range(width):
            last_row[i] += delay * q[i]
        for i in range(width):
            last_row[stride + i] += delay * a[i]
    if p.source_learning_rate > 0:
        source_rows(e, p, gain, table + 2 * stride * (n + 1))


cdef inline void source_rows(Episode* e, Parameters* p, double gain, real* g) noexcept nogil:
    """The source layer of `closed_form`: an input at study is a unit, and one at recall is ℓ_j."""
    cdef Py_ssize_t _, i, j, k, n = e.n_items, stride = padded(n, sizeof(real))
    cdef Py_ssize_t source, following, row = 2 * stride, n_sources = e.n_sources
    cdef real* inputs = g + row
    cdef real rate = p.source_drift_rate, overlap = 1, rho, moved
    cdef bint after = p.learn_after_context_update != 0
    for k in range(n_sources):
        g[k] = k == 0
    if n_sources == 1:
        for i in range(stride):
            inputs[i] = 1
    else:
        for j in range(n):
            source, following = e.source[j], e.source[min(j + 1, n - 1)]
            rho = retention(p.source_drift_rate, overlap)
            # The next root then need not wait for g to pass through memory.
            overlap = rho * g[following] + rate * <real>(following == source)
            for k in range(n_sources):
                moved = rho * g[k] + (rate if k == source else <real>0)
                inputs[k * row + j] = moved if after else g[k]
                g[k] = moved
    gain *= p.source_learning_rate
    for _ in range(n_sources):
        for i in range(stride):
            inputs[stride + i] = inputs[i] * narrowed(gain * e.values[STRENGTH][i], g)
        inputs += row


cdef inline void mark_words(Episode* e, real* is_word, Py_ssize_t size) noexcept nogil:
    """1 at each word's first position, and otherwise 0."""
    cdef int i, n = e.n_items
    for i in range(size):
        is_word[i] = (e.word[i] == i) & (i < n)


include "_kernels/_from_matrices.pxi"
include "_kernels/_overlaps.pxi"
include "_kernels/_meaning.pxi"


cdef void read_similarity(
    Study study, Parameters* p, Py_ssize_t index, uint64_t key, real* out
) noexcept nogil:
    """Point `similarity` at S, with any private associations. They are put in `out` if need be."""
    cdef Py_ssize_t _, i, n = study.lists.n_items, size = padded(n, sizeof(double))
    cdef Py_ssize_t apart = size if study.lists.has_similarity else 0
    cdef const double* row = study.gathered
    cdef const float* private = NULL
    cdef double match = p.semantic_match
    # Candidates come in turn for the same list, so read what they share only for the first.
    cdef bint is_new = study.similarity_of != index
    study.similarity_of = index
    if study.lists.has_blocks:
        row, apart = &study.lists.blocks[index, 0, 0], study.lists.blocks.shape[2]
    elif study.lists.has_similarity and is_new:
        study.lists.read_similarity(index, study.gathered, size)
    if study.lists.has_bank:
        private = study.lists.private_block(key)
    elif real is double:
        study.similarity, study.similarity_stride = row, apart
        study.next_block = study.lists.blocks.shape[1] * apart if study.lists.has_blocks else 0
        return
    elif study.lists.has_single_blocks:
        apart = study.lists.single_blocks.shape[2]
        study.similarity, study.similarity_stride = &study.lists.single_blocks[index, 0, 0], apart
        study.next_block = study.lists.single_blocks.shape[1] * apart
        return
    elif not is_new:
        return
    study.similarity, study.similarity_stride = out, padded(n, sizeof(real))
    for _ in range(n):
        if private == NULL:
            for i in range(size):
                out[i] = narrowed(row[i], out)
        else:
            for i in range(size):
                out[i] = narrowed(match * row[i] + (1 - match) * private[i], out)
            private += study.lists.bank.shape[1] - 1
        out += padded(n, sizeof(real))
        row += apart


cdef void tabulate(
    Study study, Parameters* p, Py_ssize_t index, uint64_t key, double gain, real* table
) noexcept nogil:
    cdef Episode* e = study.episode
    if study.lists.uses_similarity(p):
        read_similarity(study, p, index, key, <real*>study.converted)
    if p.equations or (e.repeats_words and e.n_sources > 1 and p.source_learning_rate > 0):
        from_matrices(study, p, gain, table)
    elif e.repeats_words:
        with_repeats(study, p, gain, table)
    else:
        closed_form(study, p, gain, table)
    if study.lists.has_cue:
        cue_rows(study, p, gain, <real*>(<char*>table + study.cues_at))
    if study.lists.has_features:
        feature_rows(study, p, gain, <real*>(<char*>table + study.features_at))


cdef class Study:
    """Workspace in which lists are studied one at a time, into tables of `item_size` bytes."""

    def __init__(self, Lists lists, Py_ssize_t item_size, bint assignment):
        cdef Py_ssize_t i, n = lists.n_items, half_row = padded(n, item_size) * item_size
        self.lists = lists
        self.item_size = item_size
        self.cues_at = (n + 2 + lists.max_sources) * 2 * half_row
        self.features_at = self.cues_at + lists.has_cue * (n + 1) * half_row
        self.table_bytes = self.features_at + lists.has_features * (n + 1) * 2 * half_row
        self.episode_of = self.similarity_of = -1
        self.memory = []
        cdef int16_t* positions = <int16_t*>reserve(self.memory, n * sizeof(int16_t))
        for i in range(n):
            positions[i] = i + 1
        self.wanted, self.n_wanted = positions, n
        self.episode = <Episode*>zeros(self.memory, sizeof(Episode))
        self.similarity = self.converted = zeros(self.memory, n * half_row)
        self.gathered = <double*>zeros(self.memory, n * padded(n, sizeof(double)) * 8)
        if lists.has_features or lists.has_repeats:
            self.pairs = <double*>zeros(self.memory, (n + 2) * 2 * padded(n, 8) * sizeof(double))
        if assignment or (lists.has_repeats and lists.max_sources > 1):
            self.use_matrices()

    cdef int use_matrices(self) except -1:
        cdef Py_ssize_t n = self.lists.n_items, row = padded(n + 1, sizeof(double)) * sizeof(double)
        allocate(&self.matrices, n, self.lists.max_sources, self.memory)
        self.inputs = <double*>zeros(self.memory, max_units(n, self.lists.max_sources) * row)
        return 0

    cdef Py_ssize_t run(
        self, const double* candidate, Parameters* p, Py_ssize_t index, uint64_t key, double gain,
        void* table,
    ) noexcept nogil:
        """Write the table of list `index`, with all support multiplied by `gain`.

        `key` decides its private associations. Returns how many source units give support.
        """
        if index != self.episode_of:
            self.episode_of = index
            self.lists.read_items(index, self.episode)
        if candidate != self.values_of or self.lists.n_terms:
            self.values_of = candidate
            self.lists.read_values(candidate, index, self.episode, p)
        if self.item_size == sizeof(float):
            tabulate(self, p, index, key, gain, <float*>table)
        else:
            tabulate(self, p, index, key, gain, <double*>table)
        return self.episode.n_sources if p.source_learning_rate > 0 else 0

    cdef void run_matrices(self, Parameters* p) noexcept nogil:
        """After `run` in float64, fill `matrices` even if the table did not need them."""
        fill_matrices(self, p, <double*>self.similarity)


cdef class Networks:
    """A context for each lane, and the tables they recall from. Lists alike share a table."""

    def __init__(self, Study study, Py_ssize_t n_lanes):
        cdef Py_ssize_t lane, n = study.lists.n_items
        cdef Py_ssize_t row = 2 * padded(n, study.item_size) * study.item_size
        self.study = study
        self.n_lanes = n_lanes
        self.row_bytes = row
        self.state_bytes = row + padded(study.lists.max_sources, study.item_size) * study.item_size
        self.memory = []
        self.tables = <char*>zeros(self.memory, n_lanes * study.table_bytes)
        self.users = <int32_t*>reserve(self.memory, n_lanes * sizeof(int32_t))
        self.used = <int32_t*>reserve(self.memory, n_lanes * sizeof(int32_t))
        self.contexts = <Context*>zeros(self.memory, n_lanes * sizeof(Context))
        cdef Py_ssize_t apart = self.state_bytes + study.lists.has_features * row
        self.whole_state_bytes = apart
        cdef char* states = <char*>reserve(self.memory, n_lanes * apart)
        for lane in range(n_lanes):
            self.contexts[lane].state = states + lane * apart
            self.contexts[lane].feature_state = self.state_bytes // study.item_size
            self.contexts[lane].n_items = n

    cdef void use(self, const double* candidate) noexcept nogil:
        """Start afresh with this candidate."""
        cdef Py_ssize_t lane
        self.candidate = candidate
        self.latest_list = -1
        self.study.values_of = NULL  # as the same memory may hold other values by now
        for lane in range(self.n_lanes):
            self.used[lane] = -1
            self.users[lane] = 0

    cdef void begin(
        self, Py_ssize_t lane, Parameters* p, Py_ssize_t index, uint64_t key, double gain
    ) noexcept nogil:
        """Put a lane at the start of recall of list `index`, whose parameters are `p`."""
        cdef Context* context = &self.contexts[lane]
        cdef Py_ssize_t first_state = context.n_items * self.row_bytes
        cdef Py_ssize_t table_bytes = self.study.table_bytes
        if self.used[lane] >= 0:
            self.users[self.used[lane]] -= 1
        if self.latest_list < 0 or not self.study.lists.alike(p, index, self.latest_list):
            self.latest_list = index
            self.latest = lane
            while self.users[self.latest]:
                self.latest = (self.latest + 1) % self.n_lanes
            self.latest_sources = self.study.run(
                self.candidate, p, index, key, gain, self.tables + self.latest * table_bytes
            )
        self.used[lane] = self.latest
        self.users[self.latest] += 1
        cdef char* table = self.tables + self.latest * table_bytes
        context.table = table
        context.n_sources = self.latest_sources
        context.recall_drift_rate = p.recall_drift_rate
        context.source_drift_rate = p.source_drift_rate
        copy_lines(context.state, table + first_state, self.state_bytes)
        if self.study.lists.has_cue:
            context.cues = table + self.study.cues_at
            context.cue = <char*>context.cues + first_state // 2
        if self.study.lists.has_features:
            context.features = table + self.study.features_at
            context.feature_drift_rate = p.feature_recall_drift_rate
            table = <char*>context.features + first_state
            copy_lines(<char*>context.state + self.state_bytes, table, self.row_bytes)

    cdef void begin_for(
        self, Py_ssize_t lane, Parameters* p, Py_ssize_t index, const int16_t* recalls,
        Py_ssize_t n_recalls,
    ) noexcept nogil:
        """As `begin`, with a table that need serve only these recalls, and so is not shared."""
        cdef const int16_t* every = self.study.wanted
        self.study.wanted, self.study.n_wanted, self.latest_list = recalls, n_recalls, -1
        self.begin(lane, p, index, 0, 1)
        self.study.wanted, self.study.n_wanted = every, self.study.lists.n_items
        self.latest_list = -1


cdef inline void copy_lines(void* target, void* source, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(size // 64):
        memcpy(<char*>target + 64 * line, <char*>source + 64 * line, 64)
