"""Temporal context of unit length."""

from cmr.compat.jaxcmr.components._component import component

init = component("init", "Name the temporal context, which has unit length.")
