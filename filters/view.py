"""How a circuit sees the image: patches in, encoding, noise, read-out."""

import math
import re
from dataclasses import dataclass, fields
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from filters.circuits.angles import canonical_angle, format_angle, parse_angle
from filters.circuits.readout import ONES, canonical_readout, measured_basis, measured_words
from filters.errors import InputError

MAX_PIXELS = 25
MAX_SAMPLED_WIRES = 10
MAX_SHOTS = 10**9

NOISE_CHANNELS = {
    "depolarizing": "DepolarizingChannel",
    "bit-flip": "BitFlip",
    "phase-flip": "PhaseFlip",
    "amplitude-damping": "AmplitudeDamping",
    "phase-damping": "PhaseDamping",
}
_ENCODING_DEFAULTS = {"ry": math.pi, "rx": math.pi, "threshold": 0.0, "amplitude": 0.0}
_BRACKETED = re.compile(r"([^\[\]]*?)\s*(?:\[(.*)\])?")


class Setting(NamedTuple):
    """An encoding with its scale or level, or a noise channel with its probability."""

    name: str
    value: float


@dataclass(frozen=True)
class View:
    """Everything about a filter but its gates. Build it from user input with `View.of`."""

    encoding: str = "ry"
    readout: str = "z"
    kernel: tuple[int, int] = (2, 2)
    stride: tuple[int, int] = (2, 2)
    padding: str = "valid"
    color: str = "gray"
    noise: str = "none"
    shots: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.shots:
            object.__setattr__(self, "seed", 0)

    @classmethod
    def of(cls, **keywords: Any) -> Self:
        """Check loosely written settings and give them their canonical form. None is a default."""
        names = [field.name for field in fields(cls)]
        for keyword in keywords:
            _choice("filter setting", keyword, names)
        given = {name: value for name, value in keywords.items() if value is not None}
        kernel = _pair("kernel", given.get("kernel", 2))
        if math.prod(kernel) > MAX_PIXELS:
            raise InputError(
                f"A {kernel[0]}x{kernel[1]} kernel has {math.prod(kernel)} pixels, and the limit "
                f"is {MAX_PIXELS}. Use a smaller kernel."
            )
        encoding = _encoding(_lower(given.get("encoding", "ry")))
        wires = cls(encoding=encoding, kernel=kernel).wires
        shots = _lower(given.get("shots", 0))
        view = cls(
            encoding=encoding,
            readout=canonical_readout(str(given.get("readout", "z")), wires),
            kernel=kernel,
            stride=_pair("stride", given.get("stride", kernel)),
            padding=_choice("padding", _lower(given.get("padding", "valid")), ["valid", "same"]),
            color=_choice(
                "color",
                _lower(given.get("color", "gray")).replace("grey", "gray"),
                ["gray", "channels"],
            ),
            noise=_noise(_lower(given.get("noise", "none"))),
            shots=0 if shots in ("exact", "none") else _whole("shots", shots, MAX_SHOTS),
            seed=_whole("seed", _lower(given.get("seed", 0)), 2**63),
        )
        view.check_sampling(wires)
        return view

    def settings(self) -> dict[str, str | int]:
        """The canonical settings, as results store them. `View.of` reads them back."""
        return {
            "encoding": self.encoding,
            "readout": self.readout,
            "kernel": "{}x{}".format(*self.kernel),
            "stride": "{}x{}".format(*self.stride),
            "padding": self.padding,
            "color": self.color,
            "noise": self.noise,
            "shots": self.shots,
        }

    @property
    def pixels(self) -> int:
        """Pixels in a patch."""
        return self.kernel[0] * self.kernel[1]

    @property
    def wires(self) -> int:
        """One wire for each pixel, or as many as hold the pixels as amplitudes."""
        if self.encoding == "amplitude":
            return max(1, (self.pixels - 1).bit_length())
        return self.pixels

    @property
    def geometry(self) -> tuple[object, ...]:
        """The settings that decide which pixels make each patch."""
        return self.kernel, self.stride, self.padding, self.color

    @property
    def counts_outcomes(self) -> bool:
        """Whether the read-out needs the joint distribution of outcomes, not just means."""
        return self.shots > 0 or self.readout == ONES

    def outputs(self, wires: int) -> int:
        """Channels that one circuit on `wires` wires gives."""
        return 1 if self.readout == ONES else len(measured_words(self.readout, wires))

    def check_sampling(self, wires: int) -> None:
        """Refuse a joint distribution of outcomes that is too large or does not exist."""
        if self.counts_outcomes:
            measured_basis(self.readout, wires)
            if wires > MAX_SAMPLED_WIRES:
                raise InputError(
                    f"Shots and the ones readout work on up to {MAX_SAMPLED_WIRES} wires, not "
                    f"{wires}. Use a smaller kernel, or exact Pauli expectations."
                )

    def grid(self, image_shape: tuple[int, ...]) -> tuple[int, int, int]:
        """(rows, columns, bands) of patches in an image of shape (height, width, bands)."""
        height, width, bands = image_shape
        if self.kernel[0] > height or self.kernel[1] > width:
            raise InputError(
                f"A {self.kernel[0]}x{self.kernel[1]} patch is larger than the {height}x{width} "
                "image. Use a smaller kernel or larger images."
            )
        if self.color == "gray" and bands not in (1, 3):
            raise InputError(
                f"Color 'gray' takes images of 1 band or 3 (red, green, blue), but these have "
                f"{bands}. Use --color channels to filter each band apart."
            )
        rows, columns = (
            (size - (kernel if self.padding == "valid" else 1)) // stride + 1
            for size, kernel, stride in zip((height, width), self.kernel, self.stride, strict=True)
        )
        return rows, columns, 1 if self.color == "gray" else bands

    def output_shape(self, image_shape: tuple[int, ...], channels: int) -> tuple[int, int, int]:
        """The shape of an image after a filter with this many `channels` for each band."""
        rows, columns, bands = self.grid(image_shape)
        return rows, columns, bands * channels


@lru_cache(maxsize=256)
def split_setting(text: str) -> Setting:
    """The name and number of a canonical encoding or noise, such as `ry[pi/2]`."""
    name, _, value = text.rstrip("]").partition("[")
    number = parse_angle(value) if value else _ENCODING_DEFAULTS.get(name, 0.0)
    # Pixels are float32, so a pixel equal to the level must compare equal in either precision.
    return Setting(name, float(np.float32(number)) if name == "threshold" else number)


def _lower(value: object) -> str:
    return str(value).strip().lower()


def _choice(what: str, value: str, choices: list[str]) -> str:
    if value in choices:
        return value
    near = get_close_matches(value, choices, n=1)
    hint = f" Did you mean {near[0]}?" if near else ""
    raise InputError(f"Unknown {what} {value!r}. Use one of {', '.join(choices)}.{hint}")


def _whole(what: str, text: str, limit: int) -> int:
    if not re.fullmatch(r"\d{1,20}", text) or int(text) > limit:
        raise InputError(f"{what} is {text!r}. Use a whole number from 0 to {limit:,}.")
    return int(text)


def _pair(what: str, value: object) -> tuple[int, int]:
    text = "x".join(map(str, value)) if isinstance(value, tuple | list) else _lower(value)
    if match := re.fullmatch(r"([1-9]\d{0,5})(?:\s*x\s*([1-9]\d{0,5}))?", text):
        return int(match[1]), int(match[2] or match[1])
    raise InputError(f"{what} is {value!r}. Use a positive size such as 2, or rows x columns: 2x3.")


def _encoding(text: str) -> str:
    match = _BRACKETED.fullmatch(text)
    name, argument = match.groups() if match else (text, None)
    _choice("encoding", name, list(_ENCODING_DEFAULTS))
    if argument is None:
        return name
    value = canonical_angle(parse_angle(argument))
    if name == "amplitude":
        raise InputError(f"Encoding {text!r} takes no number. Write amplitude.")
    if name == "threshold" and not 0 <= value < 1:
        raise InputError(f"The level in {text!r} must be from 0 to below 1, like threshold[0.5].")
    if name != "threshold" and value == 0:
        raise InputError(f"Encoding {text!r} ignores the pixels. Use a scale such as {name}[pi/2].")
    return name if value == _ENCODING_DEFAULTS[name] else f"{name}[{format_angle(value)}]"


def _noise(text: str) -> str:
    if text in ("none", ""):
        return "none"
    match = _BRACKETED.fullmatch(text)
    name, argument = match.groups() if match else (text, None)
    spellings = {known.replace("-", ""): known for known in NOISE_CHANNELS}
    compact = re.sub(r"[-_ ]|channel$", "", name).replace("ising", "izing")
    name = _choice("noise", spellings.get(compact, name), ["none", *NOISE_CHANNELS])
    try:
        probability = float(argument or "nan")
    except ValueError:
        probability = math.nan
    if not 0 <= probability <= 1 or name == "none":
        raise InputError(
            f"Noise {text!r} needs a channel and a probability from 0 to 1, like bit-flip[0.01]."
        )
    return f"{name}[{format_angle(probability)}]" if probability else "none"
