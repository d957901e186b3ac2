"""The leading-order cross section of a process after cuts, which normalises a likelihood."""

from hepeff.mem.cross_section.cuts import Cuts
from hepeff.mem.cross_section.integral import (
    CrossSection,
    CrossSectionScan,
    cross_section_scan,
    visible_cross_section,
)

__all__ = [
    "CrossSection",
    "CrossSectionScan",
    "Cuts",
    "cross_section_scan",
    "visible_cross_section",
]
