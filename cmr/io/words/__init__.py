"""Word pools, similarities, word vectors and typos."""
