# Part of _context.pyx: the tables of the item cue and of the feature layer. Both rest on
#
#     K[i, j] = (1 − w)·S[i, j] + w·[i and j have the same source]


cdef void cue_rows(Study study, Parameters* p, double gain, real* rows) noexcept nogil:
    """Row j is the support that recalling word j gives the others. Row n stays 0."""
    cdef Episode* e = study.episode
    cdef Py_ssize_t i, j, k, stride = padded(e.n_items, sizeof(real))
    cdef real semantic = narrowed(gain * p.item_cue_scale * (1 - p.source_overlap), rows)
    cdef real shared = narrowed(gain * p.item_cue_scale * p.source_overlap, rows), zero = 0
    cdef const real* similarity
    cdef real* row
    cdef real is_word[MAX_ROW]
    cdef real source[MAX_ROW]
    mark_words(e, &is_word[0], stride)
    for i in range(stride):
        source[i] = e.source[i]
    for k in range(study.n_wanted):
        j = study.wanted[k] - 1
        row, similarity = rows + j * stride, <real*>study.similarity + j * study.similarity_stride
        for i in range(stride):
            row[i] = is_word[i] * (
                semantic * similarity[i] + (shared if source[i] == source[j] else zero)
            )
        row[j] = 0


cdef void feature_rows(Study study, Parameters* p, double gain, real* table) noexcept nogil:
    """Unit vectors v have the products (K + Kᵀ)/2. At first x = (1 − γ)·v and y = D·v."""
    cdef Episode* e = study.episode
    cdef Py_ssize_t i, j, n = e.n_items, size = padded(n, sizeof(double))
    cdef Py_ssize_t apart = study.similarity_stride
    cdef const real* similarity = <real*>study.similarity
    cdef double shared = p.source_overlap, semantic = (1 - shared) / 2, product
    cdef double source[MAX_ROW]
    cdef double support[MAX_ROW]
    cdef real* mirrored = table  # Sᵀ, until the table is written
    cdef double* row = study.pairs
    cdef Layer layer
    set_up_layer(&layer, e, study.pairs)
    layer.strength, layer.is_orthogonal = e.values[FEATURE_LEARNING], False
    for i in range(size):
        layer.drift[i] = p.feature_encoding_drift_rate
        source[i] = e.source[i]
        support[i] = p.feature_support * layer.is_word[i]
    for j in range(n):
        for i in range(n):
            mirrored[j * size + i] = similarity[i * apart + j]
    for j in range(n):
        for i in range(size):
            product = semantic * (similarity[i] + mirrored[i])
            product = layer.own[j] * (product + (shared if source[i] == source[j] else 0))
            row[2 * i] = product * layer.own[i]
            row[2 * i + 1] = product * support[i]
        row[2 * j] = layer.squared[j]
        row[2 * j + 1] = layer.own[j] * support[j]
        row += 2 * size
        similarity += apart
        mirrored += size
    study_layer(&layer, study, p, gain, table)
