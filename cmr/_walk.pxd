# The one decision about which recalls and transitions count. Every measure is built on it.
#
# A valid recall is the first recall of a studied item. A transition joins two adjacent responses
# that are both valid, so an intrusion or a repeat breaks the chain.

from libc.stdint cimport int16_t, uint64_t

cdef enum:
    NONE = -1
    MAX_ITEMS = 512
    # An empty word on each side lets a window hang over either end of a list.
    MARGIN = 64
    WORDS = MAX_ITEMS // 64 + 3


cdef struct Unrecalled:
    uint64_t words[WORDS]  # bit MARGIN + i is set while item i has not been recalled


cdef struct Walk:
    const int16_t* responses
    Py_ssize_t n_responses
    Py_ssize_t n_items
    Py_ssize_t column    # of the current response
    Py_ssize_t item      # the serial position just recalled, from 0
    Py_ssize_t previous  # where the transition to it began, or NONE
    Py_ssize_t output    # valid recalls before it
    uint64_t* unrecalled  # still holds the item just recalled, which was one of the candidates


cdef inline Walk start_walk(
    const int16_t* responses, Py_ssize_t n_responses, Py_ssize_t n_items, Unrecalled* storage
) noexcept nogil:
    cdef Py_ssize_t word = 1
    storage.words[0] = 0
    while 64 * word <= n_items:
        storage.words[word] = ~(<uint64_t>0)
        word += 1
    storage.words[word] = bit(n_items) - 1
    storage.words[word + 1] = 0
    cdef Walk walk
    walk.responses = responses
    walk.n_responses = n_responses
    walk.n_items = n_items
    walk.column = -1
    walk.item = NONE
    walk.previous = NONE
    walk.output = 0
    walk.unrecalled = storage.words
    return walk


cdef inline bint next_recall(Walk* walk) noexcept nogil:
    """Move to the next valid recall. After the last, `output` is how many there were."""
    cdef Py_ssize_t item
    walk.previous = walk.item
    if walk.item != NONE:
        walk.unrecalled[(MARGIN + walk.item) >> 6] ^= bit(walk.item)
        walk.output += 1
    while True:
        walk.column += 1
        if walk.column >= walk.n_responses or walk.responses[walk.column] == 0:
            return False
        item = walk.responses[walk.column] - 1
        if <size_t>item < <size_t>walk.n_items and is_unrecalled(walk, item):
            walk.item = item
            return True
        walk.previous = NONE


cdef inline bint next_transition(Walk* walk) noexcept nogil:
    while next_recall(walk):
        if walk.previous != NONE:
            return True
    return False


cdef inline Py_ssize_t n_candidates(const Walk* walk) noexcept nogil:
    return walk.n_items - walk.output


cdef inline bint is_unrecalled(const Walk* walk, Py_ssize_t item) noexcept nogil:
    """For items from -1 to n_items."""
    return (walk.unrecalled[(MARGIN + item) >> 6] >> (item & 63)) & 1


cdef inline uint64_t unrecalled_from(const Walk* walk, Py_ssize_t first) noexcept nogil:
    """Bit k says whether item `first` + k is on the list and unrecalled."""
    first = MARGIN + min(max(first, -MARGIN), walk.n_items)
    cdef const uint64_t* word = walk.unrecalled + (first >> 6)
    return (word[0] >> (first & 63)) | ((word[1] << 1) << (63 - (first & 63)))


cdef inline Py_ssize_t count_unrecalled(
    const Walk* walk, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """How many of the items from `first` up to `stop` are on the list and unrecalled."""
    cdef Py_ssize_t count = 0
    while stop - first >= 64:
        count += count_bits(unrecalled_from(walk, first))
        first += 64
    return count + count_bits(unrecalled_from(walk, first) & (bit(stop - first) - 1))


cdef inline uint64_t bit(Py_ssize_t index) noexcept nogil:
    return (<uint64_t>1) << (index & 63)


cdef inline Py_ssize_t count_bits(uint64_t bits) noexcept nogil:
    # Compilers know this form, and make it one instruction where the processor has one.
    bits -= (bits >> 1) & 0x5555555555555555ULL
    bits = (bits & 0x3333333333333333ULL) + ((bits >> 2) & 0x3333333333333333ULL)
    bits = (bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0FULL
    return (bits * 0x0101010101010101ULL) >> 56
