"""One data set in every format gives the same pixels, labels and splits; damage is named."""

import gzip
import io
import json
import struct
import subprocess
import sys
import tracemalloc
import zipfile

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile
from PIL import Image
from scipy.io import savemat

from filters.errors import InputError
from sweep.data import Protocol, load, splits


def idx_bytes(array):
    header = bytes([0, 0, 8, array.ndim]) + struct.pack(f">{array.ndim}I", *array.shape)
    return header + array.astype(np.uint8).tobytes()


def png(image):
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "png")
    return buffer.getvalue()


def frame(x, y):
    rows = x.reshape(len(x), -1)
    return pd.DataFrame(rows, columns=[f"pixel{i}" for i in range(rows.shape[1])]).assign(label=y)


def as_idx(folder, sides):
    for role, (x, y) in sides.items():
        prefix = role.replace("test", "t10k")
        (folder / f"{prefix}-images.idx3-ubyte").write_bytes(idx_bytes(x))
        (folder / f"{prefix}-labels.idx1-ubyte").write_bytes(idx_bytes(y))


def as_emnist(folder, sides, name="balanced"):
    for role, (x, y) in sides.items():
        for content, array in (("images-idx3", x.swapaxes(1, 2)), ("labels-idx1", y)):
            path = folder / f"emnist-{name}-{role}-{content}-ubyte.gz"
            path.write_bytes(gzip.compress(idx_bytes(array)))


def as_keras_npz(folder, sides):
    arrays = {f"x_{role}": (x / 255).astype(np.float32) for role, (x, _) in sides.items()}
    arrays |= {f"y_{role}": np.eye(3)[y] for role, (_, y) in sides.items()}
    np.savez(folder / "data.npz", **arrays)


def as_medmnist(folder, sides):
    arrays = {f"{role}_images": x for role, (x, _) in sides.items()}
    arrays |= {f"{role}_labels": y[:, None] for role, (_, y) in sides.items()}
    np.savez_compressed(folder / "data.npz", **arrays)


def as_pictures(folder, sides):
    for role, (x, y) in sides.items():
        for index, (image, label) in enumerate(zip(x, y, strict=True)):
            path = folder / "unpacked" / role / str(label) / f"{index}.PNG"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(png(image))


def as_csv(folder, sides):
    for role, (x, y) in sides.items():
        frame(x, y).to_csv(folder / f"digits_{role}.csv.gz")


def as_parquet(folder, sides):
    for role, (x, y) in sides.items():
        (folder / role).mkdir()
        frame(x.astype(float), y).sort_index(axis=1).to_parquet(folder / role / "0000.parquet")


def as_hugging_face(folder, sides, names=("0", "1", "2")):
    (folder / "data").mkdir()
    (folder / "README.md").write_text("A data set card.")
    info = {"info": {"features": {"label": {"names": names, "_type": "ClassLabel"}}}}
    for role, (x, y) in sides.items():
        cells = [{"bytes": png(image), "path": None} for image in x]
        table = pa.table({"image": cells, "label": y}, metadata={"huggingface": json.dumps(info)})
        for shard, rows in enumerate((table[:7], table[7:], table[:0])):
            pq.write_table(rows, folder / "data" / f"{role}-0000{shard}-of-00003.parquet")


def as_npy_files(folder, sides):
    for role, (x, y) in sides.items():
        np.save(folder / f"x_{role}.npy", x)
        np.save(folder / f"y_{role}.npy", y)


def as_kmnist(folder, sides):
    for role, (x, y) in sides.items():
        np.savez(folder / f"kmnist-{role}-imgs.npz", x)
        np.savez(folder / f"kmnist-{role}-labels.npz", y)


def as_svhn(folder, sides):
    for role, (x, y) in sides.items():
        savemat(folder / f"{role}_32x32.mat", {"X": np.moveaxis(x, 0, -1), "y": y[:, None]})


def as_hdf5(folder, sides):
    with h5py.File(folder / "usps.h5", "w") as file:
        for role, (x, y) in sides.items():
            file[f"{role}/data"], file[f"{role}/target"] = x.reshape(len(x), -1) / 255, y


def as_pcam(folder, sides):
    for role, (x, y) in sides.items():
        for key, array in (("x", x), ("y", y.reshape(-1, 1, 1, 1))):
            with h5py.File(folder / f"patches_level_2_split_{role}_{key}.h5", "w") as file:
                file[key] = array


def as_matlab_7_3(folder, sides):
    with h5py.File(folder / "digits.mat", "w", userblock_size=512) as file:
        for role, (x, y) in sides.items():
            for key, array in ((f"{role}X", np.moveaxis(x, 0, -1)), (f"{role}Y", y[None])):
                file.create_dataset(key, data=array.T).attrs["MATLAB_class"] = "uint8"


def as_split_column(folder, sides):
    frames = [frame(x, y).assign(Split=role.title()) for role, (x, y) in sides.items()]
    pd.concat(frames).sample(frac=1, random_state=0).to_csv(folder / "all.csv", index=False)


def as_fer2013(folder, sides):
    usage = {"train": "Training", "val": "PublicTest", "test": "PrivateTest"}
    rows = [
        f"{label},{' '.join(map(str, image.ravel()))},{usage[role]}\n"
        for role, (x, y) in sides.items()
        for image, label in zip(x, y, strict=True)
    ]
    (folder / "fer2013.csv").write_text("emotion,pixels,Usage\n" + "".join(rows))


def as_pictures_and_table(folder, sides):
    (folder / "images").mkdir()
    rows = []
    for role, (x, y) in sides.items():
        for image, label in zip(x, y, strict=True):
            tifffile.imwrite(folder / "images" / f"n{len(rows)}.tif", image, compression="lzw")
            rows.append({"id": f"n{len(rows)}", "label": label, "split": role})
    pd.DataFrame(rows).to_parquet(folder / "about.parquet")


ANY_BANDS = [
    *(as_keras_npz, as_medmnist, as_npy_files, as_kmnist, as_svhn, as_hdf5, as_pcam, as_matlab_7_3),
    *(as_csv, as_parquet, as_hugging_face, as_split_column, as_fer2013),
    *(as_pictures, as_pictures_and_table),
]


@pytest.mark.parametrize(
    ("write", "colour"),
    [(w, False) for w in (as_idx, as_emnist, *ANY_BANDS)] + [(w, True) for w in ANY_BANDS],
)
@pytest.mark.parametrize("roles", [("train",), ("train", "test"), ("train", "val", "test")])
def test_every_format_gives_the_same_data_and_splits(tmp_path, sample, write, colour, roles):
    x, y = sample
    if colour:
        x = np.stack([x, x[::-1], 255 - x], axis=3)
    sides = {role: (x[at :: len(roles)], y[at :: len(roles)]) for at, role in enumerate(roles)}
    write(tmp_path, sides)
    expected = load(tuple(sides.values()) if len(roles) > 1 else (x, y))
    found = load(tmp_path)

    assert found.digest == expected.digest
    assert found.images.dtype == np.uint8
    assert found.images.flags.c_contiguous
    assert found.class_names == ("0", "1", "2")
    for protocol in (Protocol(), Protocol(per_class=(2, 1), classes=("0", "2"))):
        (ours,), (theirs,) = splits(found, protocol, [4]), splits(expected, protocol, [4])
        assert ours.id == theirs.id
        for side in ("train", "val", "test"):
            a, b = getattr(ours, side), getattr(theirs, side)
            assert np.array_equal(found.images[a], expected.images[b])
            assert np.array_equal(found.labels[a], expected.labels[b])


def test_one_emnist_set_is_chosen_by_a_file_and_letters_keep_their_numbers(tmp_path, sample):
    x, y = sample
    as_emnist(tmp_path, {"train": (x, y)})
    as_emnist(tmp_path, {"train": (x[:40], y[:40] + 1), "test": (x[40:], y[40:] + 1)}, "letters")
    with pytest.raises(InputError, match="several IDX data sets: emnist-balanced, emnist-letters"):
        load(tmp_path)
    letters = load(tmp_path / "emnist-letters-train-images-idx3-ubyte.gz")
    assert letters.class_names == ("1", "2", "3")
    assert np.array_equal(letters.images[..., 0], x)
    assert np.array_equal(letters.labels, y)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-5], "holds only"),
        (lambda data: data + b"\0", "holds more"),
        (lambda data: data[:9], "ends inside its header"),
        (lambda data: b"<html>", "not an IDX header"),
        (lambda data: data[:4] + b"\xff" * 12 + data[16:], "claims the shape"),
        (lambda data: idx_bytes(np.zeros((59, 6, 6))), "59 images but 60 labels"),
    ],
)
def test_damaged_idx_is_named(tmp_path, sample, damage, message):
    as_idx(tmp_path, {"train": sample})
    path = tmp_path / "train-images.idx3-ubyte"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=rf"{path.name}.*{message}"):
        load(tmp_path)


def test_idx_without_labels_is_named(tmp_path, sample):
    as_idx(tmp_path, {"train": sample, "test": sample})
    (tmp_path / "t10k-labels.idx1-ubyte").unlink()
    with pytest.raises(InputError, match=r"t10k-images.* no labels file"):
        load(tmp_path)


@pytest.mark.parametrize("write", [as_emnist, *ANY_BANDS])
def test_a_truncated_file_is_named(tmp_path, sample, write):
    write(tmp_path, {"train": sample})
    path = max(path for path in tmp_path.rglob("*.*") if path.suffix != ".md")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=path.name):
        load(tmp_path)


@pytest.mark.parametrize("write", [as_idx, *ANY_BANDS])
def test_data_beyond_the_memory_limit_is_refused(tmp_path, sample, write):
    write(tmp_path, {"train": sample})
    with pytest.raises(InputError, match="--memory"):
        load(tmp_path, memory=4000)


def test_object_arrays_are_not_unpickled(tmp_path, sample):
    np.savez(tmp_path / "a.npz", x=sample[0], y=sample[1].astype(object))
    with pytest.raises(InputError, match=r"y in .* is an object array"):
        load(tmp_path / "a.npz")


@pytest.mark.parametrize(("count", "message"), [(10**12, "memory limit"), (10**4, "holds less")])
def test_an_archive_that_overstates_its_size_is_refused(tmp_path, count, message):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        for key in "xy":
            with archive.open(f"{key}.npy", "w") as file:
                header = {"descr": "|u1", "fortran_order": False, "shape": (count, 28, 28)}
                np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "a.npz")


def test_unpaired_keys_are_listed(tmp_path, sample):
    np.savez(tmp_path / "a.npz", x_train=sample[0], y_train=sample[1], x_test=sample[0])
    with pytest.raises(InputError, match=r"are x_train, y_train, x_test\. Expected"):
        load(tmp_path / "a.npz")


def test_hugging_face_class_names_are_kept_and_withheld_labels_skipped(tmp_path, sample):
    x, y = sample
    names = ("shirt", "bag", "coat")
    as_hugging_face(tmp_path, {"train": (x, y), "test": (x, np.full(60, -1))}, names)
    data = load(tmp_path)
    assert [data.class_names[label] for label in data.labels] == [names[label] for label in y]
    assert "labels withheld" in data.describe()


def test_hugging_face_classes_that_share_a_name_stay_apart(tmp_path, sample):
    as_hugging_face(tmp_path, {"train": sample}, ("crane", "stork", "crane"))
    data = load(tmp_path)
    assert data.class_names == ("crane (0)", "crane (2)", "stork")
    assert np.array_equal(data.labels, np.array([0, 2, 1])[sample[1]])


def test_groups_agree_between_tables_and_arrays(tmp_path, sample):
    x, y = sample
    lesions = np.array([f"HAM_{row // 2}" for row in range(60)])
    frame(x, y).assign(lesion_id=lesions).to_csv(tmp_path / "a.csv")
    frame(x, y).assign(lesion_id=lesions).to_parquet(tmp_path / "a.parquet")
    np.savez(tmp_path / "a.npz", x=x, y=y, lesion_id=lesions)
    found = [load(path, group_column="lesion_id") for path in tmp_path.iterdir()]
    assert len({data.digest for data in found}) == 1
    assert "30 groups" in found[0].describe()
    with pytest.raises(InputError, match="Did you mean 'lesion_id'"):
        load(tmp_path / "a.csv", group_column="lesion")
    with pytest.raises(InputError, match="no such column"):
        load(tmp_path / "a.npz", group_column="patient")


def test_missing_data_is_explained(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'fashion-mnist'"):
        load("fashion_mnist")
    with pytest.raises(InputError, match="Found no data"):
        load(tmp_path)


def test_loading_peaks_near_twice_the_data(tmp_path):
    x = np.random.default_rng(0).integers(0, 256, (30_000, 28, 28), dtype=np.uint8)
    as_idx(tmp_path, {"train": (x, np.arange(len(x)) % 10)})
    tracemalloc.start()
    load(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.3 * x.nbytes


def test_the_default_data_needs_no_heavy_import():
    script = (
        "import sys; from sweep.data import *; data = load('mnist-5k');"
        "(split,) = splits(data, Protocol(), [0]);"
        "print(data.images.shape, len(split.train), len(split.val), len(split.test),"
        "{'keras', 'mlxtend', 'pandas', 'pennylane', 'sklearn',"
        "'h5py', 'scipy', 'tifffile'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.strip() == "(5000, 28, 28, 1) 3600 400 1000 set()"
