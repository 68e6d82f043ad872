"""TIFF files keep every band, at its full depth."""

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import filters
from filters.errors import InputError
from sweep.data import load


def write(folder, images, **options):
    for at, image in enumerate(images):
        (folder / "ab"[at % 2]).mkdir(exist_ok=True)
        tifffile.imwrite(folder / "ab"[at % 2] / f"{at}.tif", image, **options)
    return folder


@pytest.mark.parametrize(
    ("bands", "options"),
    [
        (13, {"photometric": "minisblack", "planarconfig": "contig"}),
        (4, {"photometric": "minisblack", "planarconfig": "separate"}),
        (4, {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        (4, {"photometric": "rgb", "extrasamples": ["unassalpha"]}),
        (3, {"photometric": "rgb", "compression": "lzw", "byteorder": ">"}),
        (3, {"photometric": "rgb", "planarconfig": "separate", "tile": (16, 16), "bigtiff": True}),
    ],
)
@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("u1", 0, 255),
        ("u2", 0, 3000),
        ("i2", -900, 900),
        ("f4", -1, 1),
        ("f8", 0, 5),
        ("i1", -128, 127),
    ],
)
def test_bands_are_read_as_stored(tmp_path, bands, options, dtype, low, high):
    x = np.random.default_rng(0).uniform(low, high, (2, 8, 8, bands)).astype(dtype)
    stored = x.transpose(0, 3, 1, 2) if options.get("planarconfig") == "separate" else x
    images = load(write(tmp_path, stored, **options), range=(low, high)).images
    unit = images / 255 if images.dtype == np.uint8 else images
    assert np.allclose(unit, (x.astype(float) - low) / (high - low), atol=1e-6)
    assert filters.parse("raw", color="channels")(images).shape == (2, 4, 4, 4 * bands)


def test_12_bit_bands_need_their_range(tmp_path):
    x = np.random.default_rng(0).integers(0, 4000, (2, 8, 8, 13), dtype=np.uint16)
    with pytest.raises(InputError, match="--range 0,4095"):
        load(write(tmp_path, x, photometric="minisblack", planarconfig="contig"))


def test_one_tile_with_infrared_makes_it_a_band_in_all(tmp_path, noise):
    x = noise(2, 8, 8, 4)
    x[0, ..., 3] = 0  # Open water.
    data = load(write(tmp_path, x, photometric="rgb", extrasamples=["unassalpha"]))
    assert np.array_equal(data.images, x)
    assert "read as a band" in data.describe()


@pytest.mark.parametrize("kind", ["unassalpha", "assocalpha"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_real_transparency_is_laid_on_white(tmp_path, noise, kind, dtype):
    x = noise(2, 8, 8, 4)
    x[..., 3], x[:, :2] = 255, 0
    stored = x.astype(dtype) * (np.iinfo(dtype).max // 255)
    images = load(write(tmp_path, stored, photometric="rgb", extrasamples=[kind])).images
    assert np.array_equal(images, np.where(x[..., 3:], x[..., :3], 255))


@pytest.mark.parametrize(("dtype", "black"), [(np.uint8, 255), (np.uint16, 65535), (bool, 1)])
def test_white_may_be_zero(tmp_path, noise, dtype, black):
    ink = noise(2, 8, 8) > 127
    images = load(write(tmp_path, (ink * black).astype(dtype), photometric="miniswhite")).images
    assert np.array_equal(images[..., 0], 255 * ~ink)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_that_of_a_viewer(tmp_path, noise, orientation):
    x = noise(2, 5, 7)
    picture = Image.fromarray(x[0])
    picture.getexif()[0x0112] = orientation
    images = load(write(tmp_path, x, extratags=[(0x0112, "H", 1, orientation)])).images
    assert np.array_equal(images[0, ..., 0], ImageOps.exif_transpose(picture))


def test_a_preview_page_is_not_a_frame(tmp_path, noise):
    x = noise(2, 8, 8)
    tifffile.imwrite(write(tmp_path, x) / "a/0.tif", x[0, ::2, ::2], append=True, subfiletype=1)
    assert np.array_equal(load(tmp_path).images[..., 0], x)


def test_one_band_is_not_spread_over_many(tmp_path, noise):
    write(tmp_path, noise(2, 8, 8, 5), photometric="minisblack", planarconfig="contig")
    tifffile.imwrite(tmp_path / "b/2.tif", noise(8, 8))
    with pytest.raises(InputError, match="equal bands"):
        load(tmp_path)


@pytest.mark.parametrize("compression", [None, "lzw", "jpeg"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, noise, compression):
    path = write(tmp_path, noise(2, 32, 32), compression=compression) / "b/1.tif"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"1\.tif.*pixels are missing"):
        load(tmp_path)


def test_a_declared_size_is_checked_before_reading(tmp_path, noise):
    write(tmp_path, noise(2, 8, 8))
    with tifffile.TiffFile(tmp_path / "b/1.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[tag].overwrite(9000)
    with pytest.raises(InputError, match=r"1\.tif claims 9000x9000.*--memory"):
        load(tmp_path, memory=10**6)


@pytest.mark.parametrize("seed", range(40))
def test_a_mangled_file_is_read_or_refused_by_name(tmp_path, noise, seed):
    rng = np.random.default_rng(seed)
    path = write(tmp_path, noise(2, 8, 8, 3), photometric="rgb", compression="lzw") / "b/1.tif"
    data = np.fromfile(path, np.uint8)
    data[rng.integers(4, 200, 3)] = rng.integers(0, 256, 3)
    data.tofile(path)
    try:
        assert load(tmp_path, memory=10**7).images.shape == (2, 8, 8, 3)
    except InputError as error:
        assert "1.tif" in str(error)
