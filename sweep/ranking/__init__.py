"""Which filters are better, by how much, and how sure that is."""

from sweep.ranking.formats import FORMATS, render
from sweep.ranking.standings import rank

__all__ = ["FORMATS", "rank", "render"]
