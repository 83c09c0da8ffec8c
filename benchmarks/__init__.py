"""Time cmr against its targets and its peers: ``python -m benchmarks``."""
