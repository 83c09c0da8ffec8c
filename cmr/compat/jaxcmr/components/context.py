"""Temporal context of unit length."""

from cmr.compat.jaxcmr.components._component import Component

init = Component("context.init")
