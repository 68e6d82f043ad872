"""The style that all plots share, and the conversion of plots and images to files and URIs."""

import base64
import contextlib
import functools
import io
import textwrap
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib import rcsetup
from matplotlib.figure import Figure
from PIL import Image

from sweep.analysis.grid import Floats, Indexes
from sweep.report import escape
from sweep.storage import outputs

BLUE, ORANGE, GRAY = "#0072b2", "#d55e00", "#6b7280"
"""From Okabe and Ito's palette, which stays distinct for colour-blind readers."""

WIDTH = 9.6
"""Inches across the page."""

_COLOURS = [BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
_LARGEST_SAMPLE = 96


@contextlib.contextmanager
def style() -> Iterator[None]:
    """Make and save figures inside this. It leaves the caller's own settings as they were."""
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(
            {
                "font.size": 9,
                "axes.titlesize": 10,
                "axes.spines.top": False,
                "axes.spines.right": False,
                "axes.axisbelow": True,
                "axes.prop_cycle": rcsetup.cycler(color=_COLOURS),
                "grid.color": "#e5e7eb",
                "legend.frameon": False,
                "figure.constrained_layout.use": True,
                "savefig.dpi": 200,
                # Names come from users, so a dollar sign is not the start of a formula.
                "text.parse_math": False,
                # The browser sets the text, in any script. Journals ask for TrueType in PDF.
                "svg.fonttype": "none",
                "svg.hashsalt": "qpf",
                "pdf.fonttype": 42,
            }
        )
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def label(text: str, width: int = 44, lines: int = 2) -> str:
    """Return a name shortened to fit an axis. Tables give it in full."""
    return textwrap.fill(escape.plain(text), width, max_lines=lines, placeholder="…")


@dataclass(frozen=True)
class FigureWriter:
    folder: Path | None
    """Where to save each plot as PDF and PNG, if anywhere."""
    prefix: str

    def draw(
        self, name: str, size: tuple[float, float], plot: Callable[..., None], *arguments: object
    ) -> str:
        """Call `plot(figure, *arguments)` on a figure of `size` inches, and return its data URI."""
        figure, file = Figure(size), io.BytesIO()
        plot(figure, *arguments)
        if self.folder:
            for kind, key in (("pdf", "Creator"), ("png", "Software")):
                write = functools.partial(
                    figure.savefig, format=kind, metadata={key: outputs.FIGURE.mark}
                )
                outputs.FIGURE.write(self.folder / f"{self.prefix}{name}.{kind}", write)
        figure.savefig(file, format="svg", dpi=72, metadata={"Date": None})
        return _uri("svg+xml", file)


def image_uri(image: Indexes) -> str:
    """Return a data URI of uint8 (height, width, bands), in gray unless there are three bands."""
    picture = Image.fromarray(image if image.shape[2] == 3 else image.mean(2).astype(np.uint8))
    picture.thumbnail((_LARGEST_SAMPLE, _LARGEST_SAMPLE))
    file = io.BytesIO()
    picture.save(file, "png")
    return _uri("png", file)


def channel_uri(values: Floats, limit: float) -> str:
    """Return a data URI of (rows, columns): blue at `limit`, white at 0, red at `-limit`."""
    return image_uri(mpl.colormaps["RdBu"](values / (2 * limit) + 0.5, bytes=True)[..., :3])


def _uri(kind: str, file: io.BytesIO) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
