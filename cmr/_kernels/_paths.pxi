# Part of _choice.pyx: observed recalls as paths through trees, which many candidates can follow.
#
# A node is a state of recall: a network, and the items recalled so far. Lists that have the same
# network, and begin with the same recalls, share those nodes. The nodes of a batch of lists are
# numbered level by level, so the roots come first. A node then seldom waits for its parent, and is
# never more than twice the batch's lists after it.


cdef struct Node:
    int16_t parent
    int16_t item  # whose recall leads here from the parent
    int16_t network

cdef struct Batch:
    Py_ssize_t n_lists
    Py_ssize_t n_networks
    Py_ssize_t n_nodes
    int64_t rows[BATCH]
    int64_t first_rows[BATCH]  # by network
    int16_t networks[BATCH]  # by list
    Node* nodes
    int16_t* paths  # [list][recalls so far]: the node. Lists are n_items + 1 apart


cdef class Paths:
    """The batches of up to `capacity` lists, for candidates that use no more than these do."""

    cdef Lists lists
    cdef const int16_t[:, ::1] recalls
    cdef const int32_t[::1] n_recalls
    cdef Parameters in_use
    cdef Py_ssize_t most_lists, most_networks, n_batches, n_lists
    cdef Batch* batches
    cdef Node* nodes
    cdef int16_t* paths
    cdef list memory

    def __init__(
        self, Lists lists, const double[:, ::1] candidates, recalls, n_recalls,
        Py_ssize_t capacity, Py_ssize_t n_groups,
    ):
        cdef Py_ssize_t c, k, n = lists.n_items
        cdef double* in_use = <double*>&self.in_use
        self.lists, self.recalls, self.n_recalls = lists, recalls, n_recalls
        # A value between 0 and 1 switches on all that a parameter can do.
        for c in range(candidates.shape[0]):
            for k in range(<Py_ssize_t>(sizeof(Parameters) // sizeof(double))):
                in_use[k] = 0.5 if candidates[c, k] else in_use[k]
        for k in range(lists.n_terms):
            in_use[lists.terms[k].parameter] = 0.5
        self.in_use.stopping = (<Parameters*>&candidates[0, 0]).stopping
        self.most_lists = max(1, min(<Py_ssize_t>BATCH, capacity, max(4, 8 * CACHED // (n * n))))
        self.most_networks = min(self.most_lists, tables_at_once(lists))
        self.memory = []
        n_groups += capacity // self.most_networks
        self.batches = <Batch*>reserve(self.memory, n_groups * sizeof(Batch))
        self.nodes = <Node*>reserve(self.memory, capacity * (n + 1) * sizeof(Node))
        self.paths = <int16_t*>reserve(self.memory, capacity * (n + 1) * sizeof(int16_t))

    cdef void add(self, const int64_t[::1] rows) noexcept nogil:
        """Add a group of lists, in batches of its own."""
        cdef Py_ssize_t i, apart = self.lists.n_items + 1, first = self.n_batches
        cdef Batch* batch = NULL
        cdef bint is_new
        for i in range(rows.shape[0]):
            is_new = i == 0 or not self.lists.alike(&self.in_use, rows[i], rows[i - 1])
            if i == 0 or batch.n_lists == self.most_lists or (
                is_new and batch.n_networks == self.most_networks
            ):
                batch, is_new = &self.batches[self.n_batches], True
                batch.n_lists = batch.n_networks = 0
                batch.nodes = self.nodes + self.n_lists * apart
                batch.paths = self.paths + self.n_lists * apart
                self.n_batches += 1
            if is_new:
                batch.first_rows[batch.n_networks] = rows[i]
                batch.n_networks += 1
            batch.rows[batch.n_lists] = rows[i]
            batch.networks[batch.n_lists] = batch.n_networks - 1
            batch.n_lists += 1
            self.n_lists += 1
        for i in range(first, self.n_batches):
            self.number(&self.batches[i])

    cdef void number(self, Batch* batch) noexcept nogil:
        """Find a batch's nodes, and each list's path."""
        cdef Py_ssize_t i, k, most, in_level = 0, apart = self.lists.n_items + 1
        cdef Py_ssize_t shared[BATCH]  # how many nodes a list takes from the list before it
        cdef Py_ssize_t depths[BATCH]
        cdef int16_t next_node[MAX_ROW]  # by level. At first, the change in the levels' sizes
        cdef const int16_t* recalls = NULL
        cdef const int16_t* previous
        cdef int16_t* path
        cdef int16_t node, parent = 0
        for k in range(apart + 1):
            next_node[k] = 0
        for i in range(batch.n_lists):
            previous, recalls = recalls, &self.recalls[batch.rows[i], 0]
            # Only the support ratio needs the state that follows the last recall.
            k = self.n_recalls[batch.rows[i]] + (self.in_use.stopping == SUPPORT_RATIO)
            depths[i], k = max(1, k), 0
            if i and batch.networks[i] == batch.networks[i - 1]:
                k, most = 1, min(depths[i], depths[i - 1])
                while k < most and recalls[k - 1] == previous[k - 1]:
                    k += 1
            shared[i] = k
            next_node[k] += 1
            next_node[depths[i]] -= 1
        batch.n_nodes = 0
        for k in range(apart):
            in_level += next_node[k]
            next_node[k] = batch.n_nodes
            batch.n_nodes += in_level
        for i in range(batch.n_lists):
            recalls, path = &self.recalls[batch.rows[i], 0], batch.paths + i * apart
            for k in range(shared[i]):
                path[k] = parent = path[k - apart]
            for k in range(shared[i], depths[i]):
                path[k] = node = next_node[k]
                next_node[k] += 1
                batch.nodes[node] = Node(parent, recalls[k - 1] - 1 if k else 0, batch.networks[i])
                parent = node


def in_order_of_recalls(const int16_t[:, ::1] recalls):
    """The rows, sorted by their first few recalls so that their paths share nodes."""
    keys = np.empty(recalls.shape[0], dtype=np.int64)
    cdef int64_t[::1] view = keys
    cdef int row_bits = int(recalls.shape[0]).bit_length()
    cdef int bits = int(recalls.shape[1] | 1).bit_length()
    cdef Py_ssize_t i, k, depth = min((63 - row_bits) // bits, recalls.shape[1], 6)
    cdef int64_t key
    with nogil:
        for i in range(recalls.shape[0]):
            key = 0
            for k in range(depth):
                key = key << bits | recalls[i, k]
            view[i] = key << row_bits | i
    keys.sort()
    keys &= (<int64_t>1 << row_bits) - 1
    return keys


def scorable(
    const int16_t[:, ::1] responses,
    const int32_t[::1] list_length,
    bint allow_repeats,
    int16_t[:, ::1] recalls,
    int32_t[::1] n_recalls,
):
    """Close up the responses that the model can make, to at most one per studied item."""
    cdef list memory = []
    cdef int64_t* last_row = <int64_t*>zeros(memory, (recalls.shape[1] + 1) * sizeof(int64_t))
    cdef Py_ssize_t k, row, count, position
    with nogil:
        for row in range(recalls.shape[0]):
            count = 0
            for k in range(responses.shape[1]):
                position = responses[row, k]
                if position == 0 or count == list_length[row]:
                    break
                if position > 0 and (allow_repeats or last_row[position] != row + 1):
                    last_row[position] = row + 1
                    recalls[row, count] = position
                    count += 1
            n_recalls[row] = count
