"""CSV as people save it: the clean result, or a message that names the cause."""

import re

import numpy as np
import pandas as pd
import pytest

from filters.errors import InputError
from sweep.data import load
from sweep.data.formats import delimited

CLEAN = "label,pixel0,pixel1,pixel2,pixel3\n7,0,10,20,0\n3,0,50,255,0\n"
IMAGES = [[[0, 10], [20, 0]], [[0, 50], [255, 0]]]


def loaded(tmp_path, text, name="a.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").upper(),
        "My digits,,,,\n\n" + CLEAN + ",,,,\n\n",
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n7", '\n"7.0"').replace("\n3", "\n3E+00"),
        "id,1x1,1x2,2x1,2x2,Class\na,0,10,20,0,7\nb,0,50,255,0,3",
        "label,0,1,2,3\n7,0,10,20,0\n3,0,50,255,0",
        "p4,p3,p2,p1,label\n0,20,10,0,7\n0,255,50,0,3",
        "7,0,10,20,0\n3,0,50,255,0",
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",10", ",\xa0+1e1"),
        'label,p0,p1,p2,p3,note\n7,0,10,20,0,"two\nlines"\n3,0,50,255,0,5" wide',
        'label,pixels\n7,"[0, 10, 20, 0]"\n3,"[0, 50, 255, 0]"',
        "Faces\nemotion; pixels\n7;0 10 20 0\n3; 0 50 255 0 ",
        "0,10,20,0,7\n0,50,255,0,3",
    ],
)
def test_common_forms_give_the_clean_result(tmp_path, text):
    data = loaded(tmp_path, text)
    assert data.images[..., 0].tolist() == IMAGES
    assert (data.class_names, data.labels.tolist()) == (("3", "7"), [1, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "3,1,2\n", "Line 4 .* has 3 cells"),
        (CLEAN.replace("\n7,", "\n7,7,"), "Line 2 .* has 6 cells"),
        (CLEAN.replace("10", ""), "Line 2 .* '' in column 3"),
        (CLEAN.replace(",", ";").replace("50", "0,5"), "Line 3 .* '0,5' .* decimal point"),
        (CLEAN.replace("\n3", "\nN/A"), "Line 3 .* no label"),
        (CLEAN.replace("\n3", "\n3.5"), "label 3.5"),
        (CLEAN.replace("label", "what"), "no label column.*--label-column: what"),
        (CLEAN.replace("pixel3", "pixel4"), "skip or repeat"),
        (CLEAN + CLEAN, "Line 4 .* 'pixel0'"),
        ("label,r0,g0,r1,g1,r2,g2,r3,g3\n", "one series of numbered pixel columns"),
        ("label,p0,p1,p2,p3,p4\n", "5 pixel values a row"),
        ("7,0,10,20,1\n3,0,50,255,0", "first or the last column"),
        ("label,pixels\n7,0 10 20 0\n3,0 50 x 0", "line 3 .* as an array of numbers"),
        ("label,pixels\n7,0 10 20 0\n3,0 50 0", "3 pixel values a row"),
        ('label,p0,p1,p2,p3,note\n7,0,9,9,0,"a\n3,0,255,0,0,b', "line 2 opens a quote"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.split()[0], "no labelled images"),
        ("", "does not start with a table"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, text)


@pytest.mark.parametrize("seed", range(40))
def test_any_table_that_pandas_writes_is_read_back(tmp_path, seed, monkeypatch):
    monkeypatch.setattr(delimited, "chunk_rows", lambda columns: 5)
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 256, (23, 3, 3), dtype=np.uint8)
    y = rng.choice(["a,b", 'say "c"', "d;e", "003", "\u00e9"], 23)
    table = pd.DataFrame(x.reshape(23, 9).astype(rng.choice(["i", "f"]))).add_prefix("px")
    table = table.assign(Label=y, note=rng.choice(["", "x|y", "one\ntwo", '"\n"'], 23))
    text = table.sample(frac=1, axis=1, random_state=seed).to_csv(
        sep=rng.choice(list(",;\t|")),
        index=bool(seed % 2),
        quoting=int(rng.integers(3)),
        lineterminator=rng.choice(["\n", "\r\n", "\n\n"]),
    )
    assert loaded(tmp_path, "Title\n" * (seed % 3) + text).digest == load((x, y)).digest


@pytest.mark.parametrize("seed", range(60))
def test_a_mangled_file_is_read_or_refused_by_name(tmp_path, seed):
    rng = np.random.default_rng(seed)
    text = list([CLEAN, CLEAN.partition("\n")[2], "y,pixels\n1,0 9 9 200\n2,0 0 9 9"][seed % 3])
    for at in rng.integers(len(text), size=2):
        text[at] = rng.choice([*'",;\n\0 .-e', ""])
    try:
        assert loaded(tmp_path, "".join(text)).images.shape[1:] == (2, 2, 1)
    except InputError as error:
        assert re.search(r"a\.csv|--range|^a has|^a holds", str(error))


def test_a_long_cell_holds_a_large_image(tmp_path, noise):
    x = noise(2, 224, 224)
    rows = (f"{at},{' '.join(map(str, image.ravel()))},train" for at, image in enumerate(x))
    data = loaded(tmp_path, "\n".join(["label,pixels,split", *rows]))
    assert np.array_equal(data.images[..., 0], x)


def test_any_column_can_be_the_label(tmp_path):
    (tmp_path / "a.csv").write_text("label,p0,p1,p2,p3,kind\n7,0,9,9,0,a\n7,0,255,0,0,b")
    assert load(tmp_path, label_column="Kind").class_names == ("a", "b")
    with pytest.raises(InputError, match="Did you mean 'kind'"):
        load(tmp_path, label_column="kinds")


def test_a_split_column_with_other_values_is_pointed_out(tmp_path):
    data = loaded(tmp_path, "label,p0,p1,p2,p3,split\n7,0,9,9,0,test\n3,0,255,0,0,extra")
    assert "no given splits" in data.describe() and "'extra' is not train" in data.describe()


def test_a_competition_folder_uses_only_its_labelled_file(tmp_path):
    (tmp_path / "train.csv").write_text(CLEAN)
    (tmp_path / "test.csv").write_text("pixel0,pixel1,pixel2,pixel3\n1,2,3,4\n")
    (tmp_path / "sample_submission.csv").write_text("ImageId,Label\n1,0\n")
    data = load(tmp_path)
    assert len(data.images) == 2
    assert "test.csv has no label column" in data.describe()


def test_unrelated_tables_are_not_joined(tmp_path):
    (tmp_path / "gray.csv").write_text(CLEAN)
    (tmp_path / "colour.csv").write_text(CLEAN)
    with pytest.raises(InputError, match="several tables"):
        load(tmp_path)


def test_emnist_tables_are_transposed(tmp_path):
    data = loaded(tmp_path, CLEAN, "emnist-digits-train.csv")
    assert np.array_equal(data.images[..., 0], np.swapaxes(IMAGES, 1, 2))


def test_no_row_is_lost_between_blocks(tmp_path):
    table = np.random.default_rng(0).integers(0, 256, (2800, 785))
    header = ",".join(["label", *map(str, range(784))])
    np.savetxt(tmp_path / "a.csv", table, "%d", ",", header=header, comments="")
    data = load(tmp_path / "a.csv")
    assert np.array_equal(data.images.reshape(2800, -1), table[:, 1:])
    assert np.array_equal(np.array(data.class_names, int)[data.labels], table[:, 0])


@pytest.mark.parametrize("value", [0.5, 256, -1])
def test_a_late_value_beyond_8_bits_is_read_exactly(tmp_path, value):
    row = "1," * 784
    header = ",".join([*map(str, range(784)), "label\n"])
    (tmp_path / "a.csv").write_text(header + f"{row}a\n" * 1500 + f"{value},{row[2:]}b\n{row}b\n")
    data = load(tmp_path / "a.csv", range=(-1, 511))
    assert data.images[-3:, 0, 0, 0].tolist() == [2 / 512, (value + 1) / 512, 2 / 512]
    assert np.bincount(data.labels).tolist() == [1500, 2]
