"""Picture files come out as a viewer shows them, and folders are read as people lay them out."""

import struct
import zlib

import imagecodecs
import numpy as np
import pandas as pd
import pytest
from PIL import Image, PngImagePlugin

from filters.errors import InputError
from sweep.data import load
from sweep.data.formats import decoding

RAMP = np.arange(0, 240, 10, dtype=np.uint8).reshape(4, 6)


def save(root, name, picture=RAMP, **options):
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    picture = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    picture.save(root / name, **options)


def decoded(root, picture, name="1.png", **options):
    """The picture as loaded after a plain 8-bit gray one, which has to keep its values."""
    save(root, "a/1.png")
    save(root, f"b/{name}", picture, **options)
    plain, image = load(root).images
    assert np.allclose(plain, RAMP[..., None] / (1 if plain.dtype == np.uint8 else 255))
    return image


def test_a_palette_gives_colours_not_indexes(tmp_path):
    picture = Image.fromarray(RAMP // 120)
    picture.putpalette([200, 10, 0, 0, 50, 250])
    expected = np.array([[200, 10, 0], [0, 50, 250]])[RAMP // 120]
    assert np.array_equal(decoded(tmp_path, picture), expected)


def test_alpha_is_laid_on_white(tmp_path):
    ink = np.zeros((4, 6, 4), np.uint8)
    ink[..., 3] = RAMP
    assert np.array_equal(decoded(tmp_path, ink), 255 - RAMP[..., None])


@pytest.mark.parametrize("name", ["1.png", "1.tif", "1.pgm"])
def test_16_bits_are_kept_beside_8(tmp_path, name):
    deep = RAMP.astype(np.uint16) * 250 + 3
    assert np.allclose(decoded(tmp_path, deep, name)[..., 0], deep / 65535)


@pytest.mark.parametrize("name", ["1.png", "1.jpg", "1.tif"])
def test_exif_rotation_is_applied(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6  # Turn a quarter clockwise to view.
    quality = {"quality": 100} if name == "1.jpg" else {}
    image = decoded(tmp_path, np.rot90(RAMP), name, exif=exif, **quality)
    assert np.allclose(image[..., 0], RAMP, atol=2)


def test_mixed_sizes_need_resize_which_agrees_with_arrays(tmp_path):
    save(tmp_path, "a/1.png")
    save(tmp_path, "b/big.png", np.full((9, 9), 77, np.uint8))
    with pytest.raises(InputError, match=r"4x6 in .*1\.png, but 9x9 in .*big\.png.*--resize"):
        load(tmp_path)
    images = load(tmp_path, resize=(2, 3)).images
    assert np.array_equal(images[0], load(([RAMP, RAMP], [0, 1]), resize=(2, 3)).images[0])
    assert images[1].tolist() == [[[77]] * 3] * 2


def test_a_picture_that_claims_an_absurd_size_is_refused(tmp_path):
    save(tmp_path, "a/1.png")
    save(tmp_path, "b/huge.png")
    data = bytearray((tmp_path / "b/huge.png").read_bytes())
    data[16:24] = struct.pack(">II", 10**4, 10**4)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "b/huge.png").write_bytes(data)
    with pytest.raises(InputError, match=r"huge\.png.*100000000 pixels"):
        load(tmp_path)


def test_a_stack_of_frames_is_refused(tmp_path):
    with pytest.raises(InputError, match="several frames"):
        decoded(tmp_path, RAMP, "1.tif", save_all=True, append_images=[Image.fromarray(RAMP)])


def test_hidden_and_stray_files_are_skipped_and_train_can_be_a_class(tmp_path):
    for name in ("bus/1.png", "train/1.png", "bus/.old/1.png", ".cache/1.png", "__MACOSX/1.png"):
        save(tmp_path, name)
    (tmp_path / "bus/._1.png").write_text("resource fork")
    (tmp_path / "index.csv").write_text("file,label")
    data = load(tmp_path)
    assert (data.class_names, len(data.images)) == (("bus", "train"), 2)
    assert "index.csv" in data.describe()


@pytest.mark.parametrize(
    "names",
    [
        ["class_1", "class_2"],
        ["cat_images", "dog_images"],
        ["face", "mask"],
        ["label", "no_label"],
        ["drawings", "photos"],
        ["with_mask", "without_mask"],
        ["blood_test", "bullet_train", "car"],
    ],
)
def test_classes_that_only_resemble_storage_or_masks_are_kept(tmp_path, draw, names):
    draw(f"{name}/{at}.png" for name in names for at in range(2))
    assert load(tmp_path).class_names == tuple(names)


def test_folders_can_be_declared_to_be_classes(tmp_path, draw):
    draw(["part_1/1.png", "part_2/1.png"])
    assert load(tmp_path, labels="folders").class_names == ("part_1", "part_2")


@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        ("images/{}.png", "masks/{}.png"),
        ("{}.png", "ground_truth/{}_gt.png"),
        ("case ({}).png", "case ({})_mask_1.png"),
    ],
)
def test_masks_beside_the_pictures_are_skipped(tmp_path, draw, picture, mask):
    places = [(name, at) for name in ("COVID", "Normal") for at in range(3)]
    x = draw(f"{name}/{picture.format(at)}" for name, at in places)
    draw(f"{name}/{mask.format(at)}" for name, at in places)
    data = load(tmp_path)
    assert np.array_equal(data.images, x)
    assert "segmentation masks" in data.describe() and "5 more" in data.describe()


def test_links_are_followed_but_not_in_circles(tmp_path, draw):
    x = draw(["store/1.png", "data/b/1.png"])
    (tmp_path / "data/a").symlink_to(tmp_path / "store")
    (tmp_path / "data/b/up").symlink_to(tmp_path)
    assert np.array_equal(load(tmp_path / "data").images, x)


@pytest.mark.parametrize(
    ("suffix", "encode"),
    [
        ("png", imagecodecs.png_encode),
        ("ppm", lambda image: b"P6 6 4 65535\n" + image.astype(">u2").tobytes()),
    ],
)
def test_16_bit_colour_keeps_its_depth(tmp_path, suffix, encode):
    x = np.random.default_rng(0).integers(0, 4096, (2, 4, 6, 3), dtype=np.uint16)
    for name, image in zip("ab", x, strict=True):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"1.{suffix}").write_bytes(encode(image))
    assert np.allclose(load(tmp_path, range=(0, 4095)).images, x / 4095)


@pytest.mark.parametrize("seed", range(24))
def test_the_quick_route_gives_pillows_values(tmp_path, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    shape = (*rng.integers(5, 40, 2), *[3][: seed % 3])
    name = "1.jpg" if seed % 4 else "1.png"
    text = PngImagePlugin.PngInfo()
    text.add(b"gAMA", struct.pack(">I", 20000))
    options = {"subsampling": int(rng.integers(3)), "progressive": seed > 11, "pnginfo": text}
    save(tmp_path, name, rng.integers(0, 256, shape, dtype=np.uint8), **options)
    with Image.open(tmp_path / name) as picture:
        expected = np.atleast_3d(picture)
    monkeypatch.delattr(decoding.Image, "open")
    frame = pd.DataFrame({"file": [tmp_path / name] * 2, "label": [0, 1]})
    assert np.array_equal(load(frame, range=(0, 255)).images[0], expected)


def test_a_transparent_colour_is_white(tmp_path):
    assert np.array_equal(decoded(tmp_path, RAMP, transparency=10)[0, :3, 0], [0, 255, 20])


@pytest.mark.parametrize("name", ["b/1.jpg", "b/1.png"])
def test_a_picture_that_is_cut_short_is_refused(tmp_path, draw, name):
    draw(["a/1.png", name])
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-40])
    with pytest.raises(InputError, match=name):
        load(tmp_path)


def test_threads_keep_the_order_and_resize_as_arrays_do(tmp_path, draw):
    x = draw(f"{at // 70}/{at:03}.png" for at in range(140))
    expected = load((x, np.arange(140) // 70), resize=(4, 5))
    assert np.array_equal(load(tmp_path, resize=(4, 5)).images, expected.images)


@pytest.mark.parametrize(
    "layout", ["{name}/{role}/{at}.png", "pets/{name}/images/{name}_{role}/{at}.png"]
)
def test_split_folders_may_lie_inside_the_classes(tmp_path, draw, layout):
    labels, arrays = ["cat"] * 3 + ["dog"] * 3, {}
    for role in ("train", "val", "test"):
        names = (layout.format(name=name, role=role, at=at) for at, name in enumerate(labels))
        arrays |= {f"x_{role}": draw(names), f"y_{role}": labels}
    assert load(tmp_path).digest == load(arrays).digest


@pytest.mark.parametrize(
    ("folder", "given"),
    [("test", "2 train, 1 test"), ("blood_test", "no given"), ("train", "no g")],
)
def test_one_inner_folder_is_a_split_only_by_its_whole_name(tmp_path, draw, folder, given):
    draw(["a/1.png", f"a/{folder}/2.png", "b/3.png"])
    data = load(tmp_path)
    assert given in data.describe() and len(data.images) == 3


def test_a_file_that_is_no_picture_is_named_plainly(tmp_path, draw):
    draw(["a/1.png", "b/1.png"])
    (tmp_path / "b/2.png").write_text("<html>Not found</html>")
    with pytest.raises(InputError, match=r"2\.png as an image: cannot identify image file\. "):
        load(tmp_path)


def test_unlabelled_test_pictures_are_skipped(tmp_path):
    for name in ("Training/cat/1.png", "Training/dog/1.png", "test/1.png"):
        save(tmp_path, name)
    data = load(tmp_path)
    assert (data.class_names, len(data.images)) == (("cat", "dog"), 2)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["cat/1.png", "cat/2.png"], "only one class, 'cat'"),
        (["train/1.png", "test/1.png"], "splits with no classes"),
        (["train/cat.1.png", "train/dog.1.png", "test1/1.png"], "splits with no classes"),
        (["train/1.png", "test/1.png", "unlabeled/1.png"], "splits with no classes"),
        (["HAM_images_part_1/1.png", "HAM_images_part_2/2.png"], "storage.*--labels folders"),
        (["images/1.png", "masks/1.png"], "storage"),
        (["benign/1.png", "benign_masks/1.png"], "segmentation masks"),
        (["image/1.png", "mask/1.png"], "segmentation masks"),
        ([f"{a}/{b}/1.png" for a in ("color", "gray") for b in "xy"], "either could be"),
        (["1.png"], "one folder of images for each class"),
    ],
)
def test_layouts_without_classes_are_refused(tmp_path, names, message):
    for name in names:
        save(tmp_path, name)
    with pytest.raises(InputError, match=message):
        load(tmp_path)
