"""Named arrays in files side by side, and data from Python."""

import h5py
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.io import loadmat, savemat
from sklearn.datasets import load_digits

from filters.errors import InputError
from sweep.commands.preparing import load_data
from sweep.data import load
from sweep.options import Options


def test_one_file_of_a_set_brings_the_others(tmp_path, sample):
    x, y = sample
    for name, shift in (("kmnist", 0), ("k49", 10)):
        for role, rows in (("train", slice(40)), ("test", slice(40, None))):
            np.savez(tmp_path / f"{name}-{role}-imgs.npz", x[rows])
            np.savez(tmp_path / f"{name}-{role}-labels.npz", y[rows] + shift)
    with pytest.raises(InputError, match=r"several data sets.*naming its file"):
        load(tmp_path)
    expected = load(((x[:40], y[:40]), (x[40:], y[40:])))
    assert load(tmp_path / "kmnist-train-imgs.npz").digest == expected.digest


def test_a_whole_file_is_read_alone(tmp_path, sample):
    x, y = sample
    np.savez(tmp_path / "train.npz", x=x[:40], y=y[:40])
    np.savez(tmp_path / "test.npz", x=x[40:], y=y[40:])
    assert np.array_equal(load(tmp_path / "train.npz").images[..., 0], x[:40])
    assert "40 train, 20 test" in load(tmp_path).describe()


def test_files_beside_the_arrays_are_named_and_left_alone(tmp_path, sample):
    np.save(tmp_path / "images.npy", sample[0])
    np.save(tmp_path / "labels.npy", sample[1])
    np.save(tmp_path / "mean.npy", sample[0].mean(axis=0))
    (tmp_path / "classmap.csv").write_text("index,char\n0,a\n1,b\n2,c\n")
    data = load(tmp_path)
    assert data.digest == load(sample).digest
    assert "mean.npy" in data.describe() and "classmap.csv" in data.describe()


@pytest.mark.parametrize("count", [30, 32])
def test_matlab_counts_its_images_last(tmp_path, noise, count):
    x, y = noise(count, 32, 32, 3), np.arange(count) % 3 + 8
    savemat(tmp_path / "train_32x32.mat", {"X": x.transpose(1, 2, 3, 0), "y": y[:, None]})
    for source in (tmp_path / "train_32x32.mat", loadmat(tmp_path / "train_32x32.mat")):
        data = load(source)
        assert np.array_equal(data.images, x)
        assert data.class_names == ("8", "9", "10")


def test_usps_has_an_image_and_a_signed_one_hot_label_in_each_column(tmp_path, sample):
    x, y = sample
    columns = {"patterns": x.reshape(60, -1).T / 127.5 - 1, "labels": 2 * np.eye(3)[y].T - 1}
    savemat(tmp_path / "usps.mat", {f"train_{key}": array for key, array in columns.items()})
    data = load(tmp_path, range=(-1, 1))
    assert data.digest == load(sample).digest
    assert "column by column" in data.describe()


def test_a_matlab_file_that_crashes_scipy_is_refused(tmp_path, sample):
    savemat(tmp_path / "a.mat", {"x": sample[0], "y": sample[1]})
    content = bytearray((tmp_path / "a.mat").read_bytes())
    # The tag before the pixels gives their type, which SciPy looks up without a range check.
    content[content.index(sample[0].tobytes("F")) - 7] = 0xF0
    (tmp_path / "a.mat").write_bytes(content)
    with pytest.raises(InputError, match=r"Cannot read .*a\.mat as a MATLAB file"):
        load(tmp_path)


def test_an_opened_archive_of_objects_is_refused(tmp_path, sample):
    np.savez(tmp_path / "a.npz", x=sample[0], y=sample[1].astype(object))
    with np.load(tmp_path / "a.npz") as archive, pytest.raises(InputError, match="Object arrays"):
        load(archive)


def test_a_list_of_pillow_images_gives_colours_not_palette_indexes(sample, noise):
    x, y = sample
    palette, pictures = noise(256, 3), [Image.fromarray(image) for image in x]
    for picture in pictures:
        picture.putpalette(palette.tobytes())
    assert np.array_equal(load((pictures, y)).images, palette[x])


def test_a_tensor_that_is_no_array_is_refused(sample):
    class OnGpu:
        def __array__(self, *args, **keywords):
            raise TypeError("Use Tensor.cpu() first.")

    with pytest.raises(InputError, match=r"Cannot use x .*Tensor\.cpu"):
        load((OnGpu(), sample[1]))


@pytest.mark.parametrize(
    ("used", "other", "note"),
    [
        (["train.parquet"], "test.csv", "Files not used: test.csv."),
        (["train.npz"], "test.mat", "Files not used: test.mat."),
        (["train.npz"], "test/data.npz", "Folders not used: test."),
        (["train/a.npz", "test/a.npz"], "extra/a.npz", "Folders not used: extra."),
    ],
)
def test_data_that_is_left_out_is_named(tmp_path, sample, used, other, note):
    arrays, frame = {"x": sample[0], "y": sample[1]}, pixel_frame(*sample)
    writers = {
        ".npz": lambda path: np.savez(path, **arrays),
        ".mat": lambda path: savemat(path, arrays),
        ".csv": frame.to_csv,
        ".parquet": frame.to_parquet,
    }
    for path in (tmp_path / name for name in [*used, other]):
        path.parent.mkdir(exist_ok=True)
        writers[path.suffix](path)
    data = load(tmp_path)
    assert len(data.images) == 60 * len(used)
    assert note in data.notes


def test_a_matlab_struct_is_named(tmp_path, sample):
    savemat(tmp_path / "a.mat", {"data": {"x": sample[0]}, "labels": sample[1]})
    with pytest.raises(InputError, match="MATLAB struct"):
        load(tmp_path)


def test_a_size_that_hdf5_declares_is_checked_before_reading(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("x", (10**9, 96, 96), "u1", chunks=(1, 96, 96))
        file["y"] = [0, 1]
    with pytest.raises(InputError, match=r"claims the shape \(1000000000, 96, 96\).*--memory"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("cifar-10-batches-py/data_batch_1", r"--data cifar10\."),
        ("cifar-100-python/train", "--data cifar100"),
        ("signs/train.p", "save the images and labels as .npz"),
    ],
)
def test_pickles_are_never_opened(tmp_path, name, advice):
    (tmp_path / name).parent.mkdir()
    (tmp_path / name).write_text(f"cos\nmkdir\n(V{tmp_path / 'unpickled'}\ntR.")
    with pytest.raises(InputError, match=advice):
        load(tmp_path)
    assert not (tmp_path / "unpickled").exists()


def test_labels_of_another_name_can_be_chosen(sample):
    x, y = sample
    arrays = {"x": x, "fine_labels": y, "coarse_labels": y // 2}
    with pytest.raises(InputError, match=r"fine_labels, coarse_labels.*--label-column"):
        load(arrays)
    assert load(arrays, label_column="coarse_labels").class_names == ("0", "1")


@pytest.mark.parametrize("option", ["labels", "label_column"])
def test_an_option_that_cannot_apply_is_refused(option):
    with pytest.raises(InputError, match="--" + option.replace("_", "-")):
        load("mnist-5k", **{option: "a"})


def test_scikit_learns_digits_need_their_range():
    digits = load_digits()
    for source in (digits, (digits.images, digits.target)):
        with pytest.raises(InputError, match="--range 0,16"):
            load(source)
        assert np.array_equal(load(source, range=(0, 16)).images[..., 0], digits.images / 16)


class Indexed:
    """Like a PyTorch data set, it has a length and indexes, which need not end."""

    def __init__(self, x, y):
        self.x, self.y = x, y

    def __len__(self):
        return len(self.y)

    def __getitem__(self, at):
        return self.x[at % len(self)][None] / np.float32(255), self.y[at % len(self)]


def batches(x, y, size=7):
    return ((x[at : at + size], y[at : at + size]) for at in range(0, len(y), size))


def one_buffer(x, y):
    buffer = np.empty_like(x[0])
    for buffer[:], label in zip(x, y, strict=True):
        yield buffer, label


def pixel_frame(x, y):
    return pd.DataFrame(x.reshape(len(x), -1)).add_prefix("pixel").assign(label=y)


SOURCES = [
    pixel_frame,
    lambda x, y: pixel_frame(x, y).convert_dtypes().astype({"label": "category"}),
    lambda x, y: pd.DataFrame({"image": list(x), "label": y}),
    lambda x, y: list(zip(x, y, strict=True)),
    lambda x, y: zip(x.reshape(len(x), -1).tolist(), y.tolist(), strict=True),
    lambda x, y: zip(x, np.eye(3)[y], strict=True),
    lambda x, y: [{"img": Image.fromarray(a), "label": b} for a, b in zip(x, y, strict=True)],
    lambda x, y: ({"image": [*map(Image.fromarray, a)], "label": [*b]} for a, b in batches(x, y)),
    lambda x, y: batches(x, y, 6),
    lambda x, y: batches(x[:, None], np.eye(3)[y]),
    lambda x, y: batches(x, y[:, None], 1),
    Indexed,
    one_buffer,
]


@pytest.mark.parametrize("make", SOURCES)
def test_python_data_equals_its_arrays(sample, make):
    x, y = sample
    options = Options.of(data=make(x, y))
    assert [data.digest for data in load_data(options)] == [load(sample).digest]
    assert options.given()["data"] == ["<arrays from Python>"]
    train, test = (x[:40], y[:40]), (x[40:], y[40:])
    expected = load((train, test)).digest
    assert load((make(*train), make(*test))).digest == expected
    assert load({"test": make(*test), "train": make(*train)}).digest == expected


def test_two_frames_can_be_pixels_and_labels(sample):
    frame = pixel_frame(*sample)
    assert load((frame.drop(columns="label"), frame[["label"]])).digest == load(sample).digest


def test_tf_data_equals_its_arrays(sample):
    import tensorflow as tf

    items = tf.data.Dataset.from_tensor_slices(sample)
    for source in (items, items.batch(8), items.map(lambda x, y: {"image": x, "label": y})):
        assert load(source).digest == load(sample).digest
    with pytest.raises(InputError, match="never ends"):
        load(items.repeat())


def test_items_of_mixed_sizes_need_resize(noise):
    items = [(noise(5 + at, 8), at % 2) for at in range(4)]
    with pytest.raises(InputError, match="--resize"):
        load(items)
    assert load(items, resize=(4, 4)).images.shape == (4, 4, 4, 1)


def test_a_frame_may_name_picture_files(tmp_path, draw):
    names = [f"{at}.png" for at in range(4)]
    x = draw(names)
    frame = pd.DataFrame({"file": [tmp_path / name for name in names], "text": list("abab")})
    (data,) = load_data(options := Options.of(data=frame, label_column="text"))
    assert np.array_equal(data.images, x)
    assert options.given()["data"] == ["<arrays from Python>"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x, y: iter([]), "no items"),
        (lambda x, y: iter(x), "type ndarray. Expected .image, label."),
        (lambda x, y: zip(x, y, y, strict=True), "tuple of 3 values"),
        (lambda x, y: zip(x, np.eye(6)[y], strict=True), "a batch, or one image"),
        (lambda x, y: iter([(x[:4], y[:4]), (x[4:8], y[4:7])]), "more or fewer labels"),
        (lambda x, y: pixel_frame(x, np.where(y, y, np.nan)), "Row .* has no label"),
        (lambda x, y: 5, "Cannot use this int"),
    ],
)
def test_unusable_python_data_is_refused(sample, make, message):
    with pytest.raises(InputError, match=message):
        load(make(*sample))


def test_endless_items_stop_at_the_memory_limit(noise):
    with pytest.raises(InputError, match="--memory"):
        load(iter(lambda: (noise(28, 28), 1), None), memory=10**6)
