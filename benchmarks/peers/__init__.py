"""Peers that run in an interpreter of their own, which need not have cmr."""
