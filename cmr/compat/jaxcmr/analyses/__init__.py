"""Plots of data sets."""
