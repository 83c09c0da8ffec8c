# One list of a CMR2 session: its study, and all of its recall but the races themselves.
#
# The functions take the network's `states` apart from the Recaller, because the type of those
# decides whether they compute in float32, for simulations, or in float64, for a trace.

from libc.math cimport exp
from libc.stdint cimport INT32_MIN, int32_t, int64_t
from libc.string cimport memcpy

from cmr._kernels._drift cimport retention
from cmr._kernels._largest cimport cut_largest, find_from, make_keys
from cmr._kernels._session_network cimport (
    NONE,
    Network,
    distract,
    drift,
    match_of,
    reset,
    shrink,
    study,
)
from cmr._kernels._vector cimport real


cdef struct Parameters:
    # All doubles, so that a row of values can be read as one.
    double encoding_drift_rate
    double recall_drift_rate
    double interlist_drift_rate
    double retention_drift_rate
    double learning_rate
    double support_learning_rate
    double semantic_scale
    double primacy_scale
    double primacy_decay
    double leak
    double inhibition
    double noise
    double threshold_boost
    double threshold_persistence
    double context_threshold
    double time_constant
    double dt
    double externalized
    double drift_on_timeout

cdef struct Vocabulary:
    # The distinct words of a session, which numbers them from 0 in the order of the pool.
    Py_ssize_t size
    Py_ssize_t width  # the size, padded
    const int32_t* rows  # each word's row and column of `similarity`
    const void* similarity  # [giver][receiver], or NULL
    Py_ssize_t stride

cdef struct List:
    Vocabulary vocabulary
    const int32_t* words
    Py_ssize_t length
    Py_ssize_t n_competitors
    Py_ssize_t max_outputs
    int64_t last_tick  # the last multiple of dt below the recall period
    void* similar  # [position][word]: similarity from each item, and a spare row

cdef struct Recaller:
    # One network's way through a list.
    Network network
    Parameters* p
    List* list
    double* boosts  # each word's threshold less 1
    int32_t* competitors
    int32_t cut  # of the last choice of competitors, which is a good guess at the next
    int64_t ticks  # the clock, in units of dt
    Py_ssize_t n_outputs
    bint is_over

cdef struct Retrieval:
    Py_ssize_t position  # the word's first in this list, or NONE
    double match
    bint is_output
    bint is_rejected


cdef inline void gather(Vocabulary* vocabulary, Py_ssize_t word, real* similar) noexcept nogil:
    """Each word's similarity from one word, with 0 for itself and for the padding."""
    cdef const real* row = <const real*>vocabulary.similarity
    cdef const int32_t* rows = vocabulary.rows
    cdef Py_ssize_t i
    row += rows[word] * vocabulary.stride
    if vocabulary.size == vocabulary.stride:  # the session studies every word
        memcpy(similar, row, vocabulary.size * sizeof(real))
    else:
        for i in range(vocabulary.size):
            similar[i] = row[rows[i]]
    for i in range(vocabulary.size, vocabulary.width):
        similar[i] = 0
    similar[word] = 0


cdef inline void gather_list(List* list, real* similar) noexcept nogil:
    """Give a list its similarities, in `similar`, for all the networks that will study it."""
    cdef Py_ssize_t position, width = list.vocabulary.width
    list.similar = NULL
    if list.vocabulary.similarity != NULL:
        list.similar = similar
        for position in range(list.length):
            gather(&list.vocabulary, list.words[position], similar + position * width)


cdef inline void study_list(Recaller* recaller, real* states, bint is_first) noexcept nogil:
    """Study the recaller's list, and begin its recall period."""
    cdef Network* network = &recaller.network
    cdef Parameters* p = recaller.p
    cdef List* list = recaller.list
    cdef Py_ssize_t i, width = list.vocabulary.width
    cdef real* similar = <real*>list.similar
    cdef double primacy = p.primacy_scale, decay = exp(-p.primacy_decay)
    if is_first:
        reset(network, states, width, p.learning_rate, p.support_learning_rate, p.semantic_scale)
    else:
        distract(network, states, p.interlist_drift_rate)
    for i in range(list.length):
        study(
            network, states, list.words[i], similar + i * width if similar else similar,
            p.encoding_drift_rate, p.support_learning_rate * (primacy + 1),
        )
        primacy *= decay
    distract(network, states, p.retention_drift_rate)
    for i in range(width):
        recaller.boosts[i] = 0
    recaller.ticks = recaller.n_outputs = 0
    recaller.is_over = False


cdef inline Py_ssize_t choose_competitors(
    Recaller* recaller, real* states, int32_t* keys
) noexcept nogil:
    """Find the words with most support, and return their number. `keys` is scratch memory."""
    cdef List* list = recaller.list
    cdef Py_ssize_t i, count = 0, size = list.vocabulary.size, width = list.vocabulary.width
    cdef int32_t* competitors = recaller.competitors
    cdef int32_t word, cut
    make_keys(keys, states, size, width)
    cut = recaller.cut = cut_largest(keys, size, width, list.n_competitors, recaller.cut)
    # The list's own words come first, so that each gets the same noise under every candidate.
    for i in range(list.length):
        word = competitors[count] = list.words[i]
        count += keys[word] >= cut
        keys[word] = INT32_MIN
    return count + find_from(keys, width, cut, competitors + count)


cdef inline int64_t steps_left(Recaller* recaller) noexcept nogil:
    return recaller.list.last_tick - recaller.ticks


cdef inline void time_out(Recaller* recaller, real* states) noexcept nogil:
    """End the period after a race without a winner."""
    if recaller.p.drift_on_timeout:
        shrink(&recaller.network, states, retention(recaller.p.recall_drift_rate, 0.0))
    recaller.is_over = True


cdef inline Retrieval retrieve(
    Recaller* recaller, real* states, Py_ssize_t word, int64_t steps
) noexcept nogil:
    """Take in a race that `word` won."""
    cdef Parameters* p = recaller.p
    cdef List* list = recaller.list
    cdef Py_ssize_t i, width = list.vocabulary.width
    cdef real* similar = <real*>list.similar
    cdef double* boosts = recaller.boosts
    cdef double persistence = p.threshold_persistence
    cdef Retrieval found
    found.position = NONE
    for i in reversed(range(list.length)):
        found.position = i if list.words[i] == word else found.position
    if similar != NULL and found.position != NONE:
        similar += found.position * width
    elif similar != NULL:
        similar += list.length * width
        gather(&list.vocabulary, word, similar)

    found.match = match_of(&recaller.network, states, word)
    drift(&recaller.network, states, word, similar, p.recall_drift_rate)
    for i in range(width):
        boosts[i] *= persistence
    boosts[word] = p.threshold_boost
    recaller.ticks += steps + 1

    found.is_rejected = found.match < p.context_threshold
    found.is_output = steps_left(recaller) >= 0 and (p.externalized or not found.is_rejected)
    recaller.n_outputs += found.is_output
    recaller.is_over = steps_left(recaller) < 0 or recaller.n_outputs >= list.max_outputs
    return found
