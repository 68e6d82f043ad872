"""The tuning stage, with real training."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import filters
import sweep
from benchmarks.tuning import logistic_regression
from faults.trial import check_same_rows, rows
from sweep.analysis.settings import CHOSEN
from sweep.commands.preparing import prepare
from sweep.commands.rank import render
from sweep.options import Options
from sweep.planning import tuning
from sweep.storage.checkpoints import Checkpoints
from sweep.training.trainer import Trainer

PAPERS = "CNOT(0,3) CNOT(1,2)"
NOISES = ["none", "depolarizing[0.7]", "phase-flip[0.2]"]
SMALL = load_digits().images / 16, load_digits().target


@pytest.fixture
def tuned(quick):
    return quick | {"tune": None, "filter": PAPERS}


def said(*folders, **options):
    return " ".join(render(*folders, **options).split())


def test_tuning_nears_scikit_learn_and_undoes_rescaling(tmp_path, jobs, keras):
    given = {"data": SMALL, "filter": PAPERS, "noise": NOISES, "workers": 0, "out": tmp_path}
    planned = sweep.plan(**given)
    frame = sweep.run(**given)
    assert sum(len(job.trainings) for job in jobs) == planned.trainings + planned.tuning
    assert set(frame["filter"]) == {"raw", "identity", PAPERS} and len(rows(tmp_path)) == 27
    assert list(rows(tmp_path, "tuned")) == list(rows(tmp_path))
    ranked = sweep.rank(tmp_path, tuned=True).set_index(["noise", "filter"])
    (dataset,), (setting,), _ = prepare(Options.of(data=SMALL))
    for text, accuracy in ranked.loc["none", "test_accuracy"].items():
        assert (
            accuracy > logistic_regression(filters.parse(text), dataset, setting.splits[0]) - 0.01
        )
    assert ranked.loc[("none", PAPERS), "gain_over_edges"] == pytest.approx(
        ranked.loc[("none", PAPERS), "test_accuracy"]
        - ranked.loc[("none", "edges"), "test_accuracy"]
    )

    before, after = (
        sweep.compare(tmp_path, by="noise", tuned=stage).set_index(["filter", "noise"]).loc[PAPERS]
        for stage in (False, True)
    )
    assert before["effect"].tolist() == ["", "rescaled", "unchanged"]
    assert before.loc[NOISES[1], "difference_high"] < 0
    assert after["difference"].abs().max() <= 0.002
    assert f"depolarizing[0.7] only rescales {PAPERS}." in said(tmp_path, by="noise")
    assert f"phase-flip[0.2] leaves {PAPERS} unchanged." in said(tmp_path, by="noise")
    assert said(tmp_path).count(f"After tuning, {PAPERS} shows no clear gain") == 3

    jobs.clear()
    sweep.run(**given)
    assert not jobs and sweep.plan(**given).tuning == 0

    # A tuned row is an ordinary training, which its columns describe.
    row = (
        rows(tmp_path, "tuned").query("filter == @PAPERS and seed == 0 and noise == 'none'").iloc[0]
    )
    plain = given | {"out": tmp_path / "plain", "noise": None, "seeds": 1, "tune": False}
    again = sweep.run(**plain, **row[list(CHOSEN)].to_dict()).set_index("filter").loc[PAPERS]
    assert again["training_id"] == row["training_id"]
    assert again["test_loss"] == pytest.approx(row["test_loss"], abs=1e-4)

    checked = sweep.verify(tmp_path, rows=1, data=SMALL)
    assert checked["ok"].all() and checked["check"].str.contains("tuned, trained anew").any()
    with pytest.raises(sweep.InputError, match="Add --tuned"):
        sweep.export(tmp_path, "edges", out=tmp_path / "m.keras")
    for text in ("edges", PAPERS):
        row = sweep.export(
            tmp_path, text, out=tmp_path / "m.keras", tuned=True, setting=f"noise={NOISES[1]}"
        )
        test = setting.splits[0].test
        guesses = keras.saving.load_model(tmp_path / "m.keras").predict(SMALL[0][test], verbose=0)
        assert np.mean(guesses.argmax(1) == SMALL[1][test]) == pytest.approx(row["test_accuracy"])


def test_the_test_labels_change_no_choice(digits, tuned, tmp_path):
    (x, y), choices = digits, []
    train = np.arange(len(y)) % 4 > 0
    for name, labels in {"true": y[~train], "shuffled": np.roll(y[~train], 40)}.items():
        np.savez(
            tmp_path / "d.npz", x_train=x[train], y_train=y[train], x_test=x[~train], y_test=labels
        )
        sweep.run(
            **tuned | {"data": tmp_path / "d.npz", "out": tmp_path / name}, gates="CNOT", depth=1
        )
        choices.append(sweep.rank(tmp_path / name, tuned=True))
    assert len(choices[0]) == 3 + tuning.LEADERS
    assert choices[0]["test_accuracy"].min() > 0.6 > 0.2 > choices[1]["test_accuracy"].max()
    pd.testing.assert_frame_equal(*(one[["filter", "val_loss", *CHOSEN]] for one in choices))


def test_the_last_shard_tunes_and_a_stopped_tuning_resumes(tuned, tmp_path, monkeypatch):
    tuned |= {"seeds": 2, "checkpoint_every": 0}
    sweep.run(**tuned | {"out": tmp_path / "whole"})
    sweep.run(**tuned, shard="0/2")
    assert not (tuned["out"] / "tuned_plans").exists()
    run, starts = Trainer.run, []

    def stopping(trainer, job, *data):
        starts.append(job.start)
        for count, event in enumerate(run(trainer, job, *data)):
            if job.trainings[0].recipe.anneal and count == 12:
                raise KeyboardInterrupt
            yield event

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "run", stopping)
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                sweep.run(**tuned, shard="1/2")
        assert "Unfinished" in said(tuned["out"]) and max(starts) > 5
    sweep.run(**tuned)
    check_same_rows(rows(tuned["out"], "tuned"), rows(tmp_path / "whole", "tuned"))
    assert not any(tuned["out"].glob("checkpoints/*"))


def test_checkpoints_of_scored_candidates_go_on_resuming(tuned, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoints, "drop", lambda *_: None)
        patch.setattr(tuning.Line, "chosen", killed)
        sweep.run(**tuned, checkpoint_every=0)
    assert any(tuned["out"].glob("checkpoints/*"))
    sweep.run(**tuned)
    assert not any(tuned["out"].glob("checkpoints/*"))


def test_checkpoints_that_outlive_the_last_row_go_on_a_rerun(tuned, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "drop", lambda *_: None)
        sweep.run(**tuned, checkpoint_every=0)
    # The candidates' checkpoints would have gone by then.
    finished = {*rows(tuned["out"], "tuned")["training_id"]}
    for path in tuned["out"].glob("checkpoints/*"):
        if not finished.issuperset(pd.read_parquet(path)["training_id"]):
            path.unlink()
    assert any(tuned["out"].glob("checkpoints/*"))
    sweep.run(**tuned)
    assert not any(tuned["out"].glob("checkpoints/*"))


def test_a_failed_candidate_leaves_its_line_for_the_next_run(tuned, monkeypatch, command):
    run = Trainer.run

    def failing(trainer, job, *data):
        if job.rung and any(t.inputs.id == filters.parse("edges").class_id for t in job.trainings):
            raise RuntimeError("No luck")
        return run(trainer, job, *data)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "run", failing)
        patch.setattr(tuning, "_STEPS", [(0, 0)])
        sweep.run(**tuned)
    assert "Tuning has not covered this filter and every control" in said(tuned["out"])
    assert "No luck" in command("status", tuned["out"])[1]
    sweep.run(**tuned)
    assert "After tuning" in said(tuned["out"])
    assert command("status", tuned["out"])[1].endswith("tuning: 4 done, 0 left\n")


def corners(x):
    return x[..., ::3]


def test_classical_and_learning_filters_are_tuned_and_exported(digits, tuned, keras):
    listed = ["learned-classical", "CRY[1](0,3)"]
    frame = sweep.run(
        **tuned | {"filter": listed}, classical=corners, train_angles=True, metric="auc"
    )
    swept, after = frame.set_index("filter"), rows(out := tuned["out"], "tuned").set_index("filter")
    assert swept.loc[["learned-classical", "python:corners"], "kind"].eq("control").all()
    assert swept.loc["learned-classical", "trained_filter"].startswith("learned-classical[")
    assert after.loc[listed, "trained_filter"].equals(swept.loc[listed, "trained_filter"])
    assert sweep.rank(out, tuned=True)["gain_over_python_corners_low"].notna().all()
    test = prepare(Options.of(**tuned)).settings[0].splits[0].test
    for stage in (False, True):
        row = sweep.export(out, "learned-classical", out=out / "m.keras", tuned=stage)
        guesses = keras.saving.load_model(out / "m.keras").predict(digits[0][test], verbose=0)
        assert np.mean(guesses.argmax(1) == digits[1][test]) == pytest.approx(row["test_accuracy"])
    with pytest.raises(sweep.InputError, match="your own function"):
        sweep.export(out, "python:corners", out=out / "m.keras")
    page = sweep.write_report(out).read_text()
    assert (
        "<h1>After tuning, CRY" in page and "Over python:corners" in page and "Specificity" in page
    )


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, True),
        ({"model": "mlp:8"}, True),
        ({"model": "cnn"}, False),
        ({"model": "cnn", "tune": True}, True),
        ({"tune": False}, False),
        ({"validation": 0}, False),
    ],
)
def test_when_it_is_on(tuned, given, expected):
    assert bool(sweep.plan(**tuned | given).tuning) == expected


def test_training_axes_share_one_tuning(tuned):
    many = {"learning_rate": [0.01, 0.1], "epochs": [1, 2], "standardize": [False, True]}
    assert sweep.plan(**tuned | many).tuning == sweep.plan(**tuned).tuning


@pytest.mark.parametrize(
    ("protocol", "most_searches"),
    [
        ({}, 1),
        ({"folds": 4}, 4),
        ({"classes": "pairs"}, 12),
        ({"classes": "pairs", "per_class": "20,5"}, 12),
        ({"per_class": "20,5"}, 3),
    ],
)
def test_no_choice_sees_its_test_images_or_a_later_seed(digits, protocol, most_searches):
    def searches(seeds):
        (setting,) = prepare(Options.of(data=digits, seeds=seeds, **protocol)).settings
        return setting, tuning.search_splits(setting)

    (setting, found), (_, more) = searches(3), searches(5)
    assert len({one for own in found.values() for one in own}) <= most_searches
    for split in setting.splits:
        assert [one.id for one in found[split.id]] == [one.id for one in more[split.id]] != []
        for one in found[split.id]:
            assert not np.isin(split.test, np.concatenate([one.train, one.val])).any()
