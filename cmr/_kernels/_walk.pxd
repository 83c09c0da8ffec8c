# The one decision about which recalls and transitions count. Every measure is built on it.
#
# A valid recall is the first recall of a studied word. A transition joins two adjacent responses
# that are both valid, so an intrusion or a repeat breaks the chain. A word that was studied twice
# is recalled at all of its positions at once.
#
# Positions and outputs count from 0, and outputs count valid recalls only.

from libc.stdint cimport int16_t


cdef extern from * nogil:
    # Cython's own hints, which keep the usual path free of jumps.
    bint likely(bint)
    bint unlikely(bint)

cdef enum:
    MAX_ITEMS = 512
    # Loops over positions run in whole blocks, so that they vectorise without a remainder.
    BLOCK = 32
    # A list's length of margin on each side lets a window of lags hang over either end.
    WITH_MARGINS = 3 * MAX_ITEMS + BLOCK
    NEVER = 32767
    OFF_LIST = -1


cdef struct Walk:
    # The list.
    Py_ssize_t n_items
    Py_ssize_t n_words
    # By position: the next one of the same word, in a cycle. NULL if no word is studied twice.
    const int16_t* same_word
    # The responses.
    Py_ssize_t n_recalls
    Py_ssize_t n_transitions
    int16_t item[MAX_ITEMS]     # by output: the word's first position
    int16_t column[MAX_ITEMS]   # by output: its place among all the responses
    int16_t arrival[MAX_ITEMS]  # by transition: the output that it reaches
    # By position: the output that recalled it, NEVER or OFF_LIST. So position p could still be
    # recalled at output k exactly when output[p] >= k.
    int16_t* output


cdef inline Py_ssize_t whole_blocks(Py_ssize_t size) noexcept nogil:
    return (size + BLOCK - 1) & -BLOCK


cdef inline int16_t* off_list(int16_t* storage) noexcept nogil:
    """Fill WITH_MARGINS places, and give position 0 among them."""
    cdef Py_ssize_t place
    for place in range(WITH_MARGINS):
        storage[place] = OFF_LIST
    return storage + MAX_ITEMS


cdef inline void start_list(
    Walk* walk, Py_ssize_t n_items, const int16_t* same_word
) noexcept nogil:
    cdef Py_ssize_t position
    for position in range(n_items, walk.n_items):
        walk.output[position] = OFF_LIST
    walk.n_items = walk.n_words = n_items
    for position in range(n_items if same_word else 0):
        walk.n_words -= same_word[position] > position
    walk.same_word = same_word if walk.n_words < n_items else NULL


cdef inline Py_ssize_t next_position(const int16_t* same_word, Py_ssize_t position) noexcept nogil:
    """Where the same word was studied next, or -1."""
    return same_word[position] if same_word != NULL and same_word[position] > position else -1


cdef inline void walk_through(
    Walk* walk, const int16_t* responses, Py_ssize_t n_responses, Py_ssize_t max_recalls
) noexcept nogil:
    # With a constant NULL the compiler drops the loop over a word's positions.
    if likely(walk.same_word == NULL):
        follow(walk, NULL, responses, n_responses, max_recalls)
    else:
        follow(walk, walk.same_word, responses, n_responses, max_recalls)


cdef inline void follow(
    Walk* walk,
    const int16_t* same_word,
    const int16_t* responses,
    Py_ssize_t n_responses,
    Py_ssize_t max_recalls,
) noexcept nogil:
    cdef int16_t* output = walk.output
    cdef size_t item, n_items = walk.n_items
    cdef Py_ssize_t column, block, lane, position, n_recalls = 0, n_transitions = 0
    cdef int16_t n_left
    cdef bint chained = False
    for block in range(whole_blocks(n_items) // BLOCK):
        n_left = n_items - block * BLOCK
        for lane in range(BLOCK):
            output[block * BLOCK + lane] = NEVER if <int16_t>lane < n_left else OFF_LIST
    for column in range(n_responses):
        item = responses[column] - 1
        if likely(item < n_items) and likely(output[item] == NEVER):
            output[item] = n_recalls
            position = item
            while same_word != NULL and output[same_word[position]] == NEVER:
                position = same_word[position]
                output[position] = n_recalls
                item = min(item, <size_t>position)
            walk.item[n_recalls] = item
            walk.column[n_recalls] = column
            walk.arrival[n_transitions] = n_recalls
            n_transitions += chained
            n_recalls += 1
            chained = True
            if unlikely(n_recalls == max_recalls):
                break
        elif responses[column] == 0:
            break
        else:
            chained = False
    walk.n_recalls = n_recalls
    walk.n_transitions = n_transitions


cdef inline void set_order(Walk* walk, const int16_t* items) noexcept nogil:
    """Recall the same words in another order."""
    cdef Py_ssize_t output, position
    for output in range(walk.n_recalls):
        walk.item[output] = position = items[output]
        while position >= 0:
            walk.output[position] = output
            position = next_position(walk.same_word, position)
