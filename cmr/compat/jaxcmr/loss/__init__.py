"""Generators of loss functions."""
