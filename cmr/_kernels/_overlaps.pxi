# Part of _context.pyx: study of a layer whose inputs are not at right angles to one another.
#
# Word j has an input x_j and a cue y_j. Context h is only ever moved toward an input, and learning
# only ever adds h to an input and a cue. So their overlaps are all that study needs:
#
#     row j = [x_j·x_k | x_j·y_k]        context = [h·x_k | h·y_k]
#
# A drift blends one row into context. Learning by word j changes row j and column j. That is n²
# operations in all, and the rows end as the table of `_context.pxd`.


cdef struct Layer:
    # A row for each position, and then the start unit's. While they are studied, their halves are
    # interleaved, so that a column is one run of pairs. A loop that also touches a row in float32
    # runs to that row's end, which can be in the next of these rows, so one is spare.
    double* rows
    bint is_orthogonal  # whether context has no overlap with the inputs of words yet to come
    double is_word[MAX_ROW]  # 0 at a word's later positions, and in the padding
    double own[MAX_ROW]  # the length of x_j before study
    double squared[MAX_ROW]  # |x_j|² so far
    double inverse[MAX_ROW]  # 1/|x_j|, before study and again after it
    # By position.
    double kept[MAX_ROW]  # the ρ of the placeholders before it
    double drift[MAX_ROW]
    const double* strength  # how much of h the cue learns


cdef inline void set_up_layer(Layer* layer, Episode* e, double* rows) noexcept nogil:
    """Fill in what all layers have alike."""
    cdef Py_ssize_t i, size = padded(e.n_items, sizeof(double))
    layer.rows = rows
    mark_words(e, &layer.is_word[0], padded(e.n_items, sizeof(float)))
    for i in range(size):
        # At γ = 1 a trace of the word's own unit gives the input its limiting direction.
        layer.own[i] = layer.is_word[i] * larger(1 - e.values[LEARNING][i], 1e-50)
        layer.squared[i] = layer.own[i] * layer.own[i]
        layer.inverse[i] = 1 / larger(layer.own[i], 1e-50)
        layer.kept[i] = retention(e.values[DISTRACTOR_DRIFT][i], 0.0)


cdef struct Drift:
    # h ← rho·h + pull·x_j
    double rho
    double pull


cdef inline double inverse_length(Layer* layer, Py_ssize_t j) noexcept nogil:
    """1/|x_j|. An input that has cancelled to rounding error stays near 0."""
    return 1 / root(larger(layer.squared[j], 1e-12 * layer.own[j] * layer.own[j] + 1e-200))


cdef inline Drift drift_at(Layer* layer, Py_ssize_t i, Py_ssize_t j, double* h) noexcept nogil:
    """The drift toward word j at position i, which follows that position's placeholders."""
    cdef double scale = layer.inverse[j] if j == i else inverse_length(layer, j)
    cdef double overlap = 0 if layer.is_orthogonal and j == i else layer.kept[i] * scale * h[2 * j]
    return Drift(retention(layer.drift[i], overlap), layer.drift[i] * scale)


cdef inline void add_pair(double* pair, double overlap, double gamma, double phi) noexcept nogil:
    """What a vector that has this overlap with ℓ gains on an input and a cue that learn ℓ."""
    pair[0] += gamma * overlap
    pair[1] += phi * overlap


cdef inline void add_to_column(
    doubles column, Py_ssize_t apart, doubles bound, Py_ssize_t count, double gamma, double phi
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        add_pair(column, bound[2 * k], gamma, phi)
        column += apart


cdef void study_layer(
    Layer* layer, Study study, Parameters* p, double gain, real* table
) noexcept nogil:
    """Take `rows` from their values before study to the table, with support times `gain`."""
    cdef Episode* e = study.episode
    cdef Py_ssize_t i, j, k, count, n = e.n_items, size = 2 * padded(n, sizeof(double))
    cdef double context[2 * MAX_ROW]
    cdef double before[2 * MAX_ROW]
    cdef bint after = p.learn_after_context_update != 0
    cdef double* bound = &context[0] if after else &before[0]  # ℓ, which the word learns
    cdef double* start_row = layer.rows + n * size
    cdef double* row
    cdef double start = 1  # h·start
    cdef double kept, gamma, phi, start_before
    for k in range(size):
        context[k] = start_row[k] = 0
    cdef Drift drift = drift_at(layer, 0, 0, context)
    for i in range(n):
        j, kept, gamma, phi = e.word[i], layer.kept[i], e.values[LEARNING][i], layer.strength[i]
        row = layer.rows + j * size
        start_before = kept * start
        start = drift.rho * start_before + drift.pull * start_row[2 * j]
        if after:
            for k in range(size):
                context[k] = (drift.rho * kept) * context[k] + drift.pull * row[k]
                row[k] += gamma * context[k]
        else:
            for k in range(size):
                before[k] = kept * context[k]
                context[k] = drift.rho * before[k] + drift.pull * row[k]
                row[k] += gamma * before[k]
            add_pair(&context[2 * j], drift.rho + drift.pull * before[2 * j], gamma, phi)
        layer.squared[j] += gamma * (2 * bound[2 * j] + gamma)
        add_pair(bound + 2 * j, 1, gamma, phi)
        add_pair(start_row + 2 * j, start if after else start_before, gamma, phi)
        # The next drift's roots are taken first, so that they overlap the work on the column.
        if i + 1 < n:
            drift = drift_at(layer, i + 1, e.word[i + 1], context)
        count = i + 1 if layer.is_orthogonal else n
        add_to_column(layer.rows + 2 * j, size, bound, count, gamma, phi)

    kept = retention(p.retention_drift_rate, 0.0)
    kept *= retention(p.start_drift_rate, kept * start)
    blend(start_row, p.start_drift_rate, &context[0], kept, size)
    write_table(layer, study, gain, table)


cdef inline void write_row(
    real* q, real* a, doubles pairs, doubles inverse, double scale, double gain, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size):
        q[k] = pairs[2 * k] * inverse[k] * scale
        a[k] = narrowed(pairs[2 * k + 1] * (scale * gain), a)


cdef inline void write_table(Layer* layer, Study study, double gain, real* table) noexcept nogil:
    """Scale the inputs to unit length, and part the halves of each row that is wanted."""
    cdef Py_ssize_t j, k, n = study.lists.n_items
    cdef Py_ssize_t size = padded(n, sizeof(double)), stride = padded(n, sizeof(real))
    cdef double* inverse = layer.inverse
    cdef real* row
    for k in range(size):
        inverse[k] = inverse_length(layer, k)
    for k in range(size, stride):
        inverse[k] = 0
    for k in range(study.n_wanted + 1):
        j = study.wanted[k] - 1 if k < study.n_wanted else n
        if j == n or layer.is_word[j]:
            row = table + 2 * stride * j
            write_row(
                row, row + stride, layer.rows + 2 * size * j, inverse, inverse[j] if j < n else 1,
                gain, stride,
            )


cdef void with_repeats(Study study, Parameters* p, double gain, real* table) noexcept nogil:
    """The table of a list in which words repeat, and at most one source gives support."""
    cdef Episode* e = study.episode
    cdef Py_ssize_t i, j, n = e.n_items, size = padded(n, sizeof(double))
    cdef Py_ssize_t stride = padded(n, sizeof(real))
    cdef const real* similarity
    cdef double shift = retention(p.shift_drift_rate, 0.0), semantic, shared
    cdef double* row
    cdef Layer layer
    set_up_layer(&layer, e, study.pairs)
    layer.strength, layer.is_orthogonal = e.values[STRENGTH], True
    for i in range(size):
        layer.drift[i] = e.values[ENCODING_DRIFT][i]
        layer.kept[i] *= shift if e.shifts[i] else 1
    for j in range(n):
        if e.word[j] != j:
            continue
        row = study.pairs + 2 * size * j
        similarity = <real*>study.similarity + study.similarity_stride * j
        semantic, shared = layer.own[j] * p.semantic_scale, layer.own[j] * p.shared_support
        for i in range(stride):
            row[2 * i] = 0
            row[2 * i + 1] = layer.is_word[i] * (semantic * similarity[i] + shared)
        row[2 * j] = layer.squared[j]
        row[2 * j + 1] = layer.own[j] * p.item_support
    study_layer(&layer, study, p, gain, table)

    cdef real* given = table + (2 * (n + 2) + 1) * stride
    if p.source_learning_rate > 0:
        source_rows(e, p, gain, table + 2 * (n + 1) * stride)
        for i in range(n):
            if e.word[i] != i:
                given[e.word[i]] += given[i]
                given[i] = 0
