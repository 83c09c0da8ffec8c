"""Adapters that let code written for other packages run on `cmr`."""
