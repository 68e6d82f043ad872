"""Pictures with a table of labels, laid out as public data sets are."""

import shutil

import numpy as np
import pandas as pd
import pytest

from filters.errors import InputError
from sweep.commands.preparing import load_data
from sweep.data import load
from sweep.options import Options

IDS = [f"ISIC_{at:07}" for at in range(12)]
DX = ["nv", "mel", "bkl"] * 4
CLEAN = "image,label\n" + "".join(f"{name},{dx}\n" for name, dx in zip(IDS, DX, strict=True))


def write(path, sep=",", **columns):
    pd.DataFrame(columns).to_csv(path, sep=sep, index=False)


@pytest.fixture
def lesions(draw):
    return draw(f"images/{name}.jpg" for name in IDS)


def test_ham10000(tmp_path, draw):
    x = draw(f"HAM10000_images_part_{at // 6 + 1}/{name}.jpg" for at, name in enumerate(IDS))
    groups = [f"HAM_{at // 2}" for at in range(12)]
    table = {"lesion_id": groups, "image_id": IDS, "dx": DX, "dx_type": "histo", "dataset": "vidir"}
    write(tmp_path / "HAM10000_metadata.csv", **table)
    # Kaggle's copy adds tables of small images, and each folder again in lower case.
    write(tmp_path / "hmnist_8_8_L.csv", **{f"pixel{at:04}": [0] for at in range(64)}, label=[0])
    shutil.copytree(tmp_path / "HAM10000_images_part_1", tmp_path / "ham10000_images_part_1_")
    assert load(tmp_path).digest == load((x, DX)).digest
    expected = load({"x": x, "y": DX, "g": groups}, group_column="g")
    assert load(tmp_path, group_column="lesion_id").digest == expected.digest


def test_isic_has_one_hot_labels_and_its_groups_in_another_table(tmp_path, draw):
    x = draw(f"ISIC_2019_Training_Input/{name}.jpg" for name in IDS)
    one_hot = {name: [float(dx == name) for dx in DX] for name in ("mel", "nv", "bkl", "UNK")}
    write(tmp_path / "ISIC_2019_Training_GroundTruth.csv", image=IDS, **one_hot)
    groups = [*"aabbccdd", *[None] * 4]
    write(tmp_path / "ISIC_2019_Training_Metadata.csv", image=IDS, sex="male", lesion_id=groups)
    assert load(tmp_path).digest == load((x, DX)).digest
    data = load(tmp_path, group_column="lesion_id")
    assert "8 groups" in data.describe() and "a group of its own" in data.describe()


@pytest.mark.parametrize("with_rows", [False, True])
def test_gtsrb_as_published(tmp_path, draw, with_rows):
    names, y = [f"00000_{at:05}.ppm" for at in range(3)], np.repeat(["00000", "00001"], 3)
    train = draw(f"GTSRB/Final_Training/Images/{c:05}/{name}" for c in range(2) for name in names)
    for c in range(2):
        table = tmp_path / f"GTSRB/Final_Training/Images/{c:05}/GT-{c:05}.csv"
        write(table, ";", Filename=names if with_rows else [], Width=6, ClassId=c)
    names = [f"{at:05}.ppm" for at in range(4)]
    test = draw(f"GTSRB/Final_Test/Images/{name}" for name in names)
    write(tmp_path / "GTSRB/Final_Test/Images/GT-final_test.test.csv", ";", Filename=names, Width=6)
    write(tmp_path / "GT-final_test.csv", ";", Filename=names, Width=6, ClassId=[1, 0, 0, 1])

    alone = load(tmp_path / "GTSRB")
    assert alone.digest == load((train, y)).digest
    assert "Final_Test/Images/00000.ppm and 3 more" in alone.describe()
    expected = load(((train, y), (test, y[[3, 0, 0, 3]]))).digest
    assert load(tmp_path).digest == expected
    assert load(tmp_path / "GTSRB", labels=tmp_path / "GT-final_test.csv").digest == expected


@pytest.mark.parametrize("every_table", [False, True])
def test_gtsrb_from_kaggle(tmp_path, draw, every_table):
    sides = {
        "Train": ([f"Train/{c}/{at}.png" for c in range(2) for at in range(3)], [0, 0, 0, 1, 1, 1]),
        "Test": ([f"Test/{at:05}.png" for at in range(4)], [1, 0, 0, 1]),
        "Meta": (["Meta/0.png", "Meta/1.png"], [0, 1]),
    }
    train, test, _ = ((draw(paths), y) for paths, y in sides.values())
    for name, (paths, y) in sides.items():
        if every_table or name == "Test":
            write(tmp_path / f"{name}.csv", Width=1, ClassId=y, Path=paths)
    data = load(tmp_path)
    assert data.digest == load((train, test)).digest
    assert "Meta/0.png and 1 more" in data.describe()


def test_a_contest_numbers_both_sides_alike(tmp_path, draw):
    x = draw(f"train/{at}.png" for at in range(12))
    draw(f"test/{at}.png" for at in range(13))
    order = np.random.default_rng(0).permutation(12)
    pd.DataFrame({"id": order, "label": np.array(DX)[order]}).to_csv(tmp_path / "trainLabels.csv")
    write(tmp_path / "sampleSubmission.csv", id=range(13), label="nv")
    assert load(tmp_path).digest == load((x, DX)).digest
    (tmp_path / "trainLabels.csv").rename(tmp_path / "labels.csv")
    with pytest.raises(InputError, match=r"fits several pictures.*--labels"):
        load(tmp_path)
    assert load(tmp_path / "train", labels=tmp_path / "labels.csv").digest == load((x, DX)).digest


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffsep=;\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n"),
        "Lesions,\n\n" + CLEAN.replace(",", " , ") + ",\n\n",
        "Lesions, second export\n" + CLEAN.replace(",", "\t"),
        CLEAN.replace("image,label", "File Name,diagnosis").replace("ISIC", "isic"),
        CLEAN.replace(",n", ".JPG,n").replace(",m", ".png,m"),
        CLEAN.replace("ISIC", "C:\\data\\images\\ISIC"),
        CLEAN.replace("ISIC", "./images/ISIC"),
        CLEAN.partition("\n")[2],
        CLEAN + CLEAN.split()[1],
        CLEAN.replace("label", "label,f1,f2,f3,f4")
        .replace("\n", ",1,2,3,4\n")
        .replace("f4,1,2,3,4", "f4"),
    ],
)
def test_a_table_as_people_save_it(tmp_path, lesions, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    assert load(tmp_path).digest == load((lesions, DX)).digest


@pytest.mark.parametrize("seed", range(15))
def test_rows_find_their_pictures_in_any_order(tmp_path, draw, seed):
    rng = np.random.default_rng(seed)
    paths = [f"batch_{at % 3}/{'in/' * (at % 2)}a.{at}.png" for at in range(12)]
    x = draw(paths)
    draw(f"masks/a.{at}.png" for at in range(12))
    cells = [path.split("/", rng.integers(3))[-1][: rng.choice([-4, 99])] for path in paths]
    table = pd.DataFrame({"age": rng.integers(12, size=12), "which": cells, "Class": DX})
    table = table.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    table.to_csv(tmp_path / "about.csv", sep=rng.choice(list(",;\t")), index=bool(seed % 2))
    assert load(tmp_path).digest == load((x, DX)).digest


def test_a_damaged_table_does_not_cost_its_split_in_silence(tmp_path, lesions):
    write(tmp_path / "train.csv", id_code=IDS[:6], diagnosis=DX[:6])
    write(tmp_path / "test.csv", id_code=IDS[9:])
    (tmp_path / "val.csv").write_text(f"id_code,diagnosis\n{IDS[6]},nv\n{IDS[7]}\n{IDS[8]},bkl")
    with pytest.raises(InputError, match=r"Line 3 of .*val\.csv.*--labels"):
        load(tmp_path)
    (tmp_path / "val.csv").unlink()
    assert load(tmp_path).digest == load((lesions[:6], DX[:6])).digest


def test_previews_and_their_list_do_not_replace_a_table_of_pixels(tmp_path, lesions, sample):
    write(tmp_path / "previews.csv", image=IDS, label=DX)
    pixels = pd.DataFrame(sample[0].reshape(60, -1)).assign(label=sample[1])
    pixels.to_csv(tmp_path / "train.csv")
    assert load(tmp_path).digest == load(sample).digest


def test_whatever_is_left_out_is_counted(tmp_path, lesions):
    write(tmp_path / "labels.csv", image=[*IDS[2:], "ISIC_9"], label=[*DX[2:], "nv"])
    data = load(tmp_path)
    assert np.array_equal(data.images, lesions[2:])
    assert "not found: ISIC_9." in data.describe()
    assert "images/ISIC_0000000.jpg and 1 more" in data.describe()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace("2,bkl", "2,"), {}, "Line 4 .* has no label"),
        (CLEAN + f"{IDS[0]},mel", {}, "labelled 'nv' .* also 'mel'"),
        (CLEAN + "a,b,c", {}, "Line 14 .* has 3 cells"),
        (CLEAN.encode("utf-16"), {}, "UTF-8"),
        (CLEAN.replace("ISIC", "other"), {}, "no table names its pictures"),
        (CLEAN, {"label_column": "dx"}, "--label-column.* label"),
        (CLEAN, {"group_column": "patient"}, "no such column"),
        (CLEAN, {"labels": "nowhere.csv"}, "no such file"),
    ],
)
def test_faults_are_named(tmp_path, lesions, text, options, message):
    (tmp_path / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    with pytest.raises(InputError, match=message):
        load(tmp_path, **options)


@pytest.mark.parametrize("names", [("diagnosis", "site"), ("category", "target")])
def test_an_unclear_column_lists_the_candidates(tmp_path, lesions, names):
    write(tmp_path / "about.csv", image=IDS, **dict(zip(names, (DX, [0, 1] * 6), strict=True)))
    with pytest.raises(
        InputError,
        match="--label-column.*" + ", ".join(sorted(names, reverse=names[1] == "target")),
    ):
        load(tmp_path)
    assert load(tmp_path, label_column=names[0]).digest == load((lesions, DX)).digest


def test_tables_that_disagree_need_a_choice_which_a_spec_can_make(tmp_path, lesions):
    write(tmp_path / "first.csv", image=IDS, label=DX)
    write(tmp_path / "second.csv", image=IDS, label=DX[::-1])
    with pytest.raises(InputError, match=r"first\.csv.*second\.csv.*--labels"):
        load(tmp_path)
    (tmp_path / "spec.toml").write_text('data = "images"\nlabels = "second.csv"')
    (data,) = load_data(Options.of(tmp_path / "spec.toml"))
    assert data.digest == load((lesions, DX[::-1])).digest


@pytest.mark.parametrize("by_column", [True, False])
def test_a_table_without_labels_gives_class_folders_their_splits(tmp_path, draw, by_column):
    x = draw(f"{dx}/{name}.png" for name, dx in zip(IDS, DX, strict=True))
    if by_column:
        write(tmp_path / "index.csv", image=IDS, split=["train"] * 9 + ["test"] * 3)
    else:
        write(tmp_path / "train.csv", image=IDS[:9], width=6)
        write(tmp_path / "test.csv", image=IDS[9:], width=6)
    data = load(tmp_path)
    assert data.digest == load(((x[:9], DX[:9]), (x[9:], DX[9:]))).digest
    assert "Skipped" not in data.describe()


def test_class_folders_keep_their_names_unless_a_table_disagrees(tmp_path, draw):
    x = draw(f"{dx}/{name}.png" for name, dx in zip(IDS, DX, strict=True))
    by_folder = load((x, DX)).digest
    for columns in ({"label": [0, 1, 2] * 4}, {"width": [6, 7] * 6}):
        write(tmp_path / "index.csv", image=IDS, **columns)
        assert load(tmp_path).digest == by_folder
    write(tmp_path / "index.csv", image=IDS, label=[0, 1] * 6)
    with pytest.raises(InputError, match=r"index\.csv.*as --labels, or --labels folders"):
        load(tmp_path)
    assert load(tmp_path, labels="folders").digest == by_folder
    assert load(tmp_path, labels=tmp_path / "index.csv").digest == load((x, [0, 1] * 6)).digest
