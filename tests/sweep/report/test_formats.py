import csv
import io
import json
import re
from html import unescape

import pytest
import synthetic
from markdown_it import MarkdownIt
from synthetic import Line

from sweep.commands.rank import rank, render

HOSTILE = [
    '=HYPERLINK("x","y")',
    "<script>alert(1)</script> | **a** `b` [c](d) &amp; ![e](f) _g_ ~~h~~",
    r"\input{secret} $x^2$ 100% a_b & #1 ~",
    "[red]markup[/red]",
    "1. list",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("sweep")
    lines = [Line([name], 0.95) for name in HOSTILE] + synthetic.controls()
    for name in HOSTILE[:3]:
        synthetic.sweep(path, lines, dataset=name, val=0)
    return path


def test_json_is_the_frame_and_notes_go_to_the_log(folder, caplog):
    rows, frame = json.loads(render(folder, format="json")), rank(folder)
    assert [row["filter"] for row in rows] == frame["filter"].tolist()
    assert [row["test_accuracy"] for row in rows] == pytest.approx(frame["test_accuracy"].tolist())
    assert rows[0]["val_accuracy"] is None
    assert rows[0]["tied_with_best"] is True
    assert "ranked on test images" in caplog.text


def test_csv_defuses_formulas_and_leaves_numbers_alone(folder):
    rows = list(csv.DictReader(io.StringIO(render(folder, format="csv"))))
    assert {row["filter"] for row in rows} == {f"'{HOSTILE[0]}", *HOSTILE[1:], "raw", "identity"}
    assert not any(cell.startswith("=") for row in rows for cell in row.values())
    gains = [float(row["gain_over_identity_low"]) for row in rows]
    assert gains == rank(folder)["gain_over_identity_low"].tolist()
    assert min(gains) < 0


def test_markdown_shows_names_as_they_are(folder):
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    html = page.render(render(folder, format="markdown"))
    assert set(re.findall(r"<(\w+)", html)) == {
        "h3",
        "p",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert set(HOSTILE) <= set(map(unescape, re.findall("<td>(.*)</td>", html)))


def test_latex_has_only_its_own_commands_and_even_rows(folder):
    text = render(folder, format="latex")
    commands = {name for name in re.findall(r"\\([a-z]+)", text) if not name.startswith("text")}
    assert commands == {"begin", "end", "centering", "small", "caption", "hline", "pm"}
    bare = re.sub(r"\$\\pm\$|\\[&%$#_{}]", "", text)
    assert not set(bare) & set("%$#_^~<>|")
    for table in bare.split(r"\begin{tabular}")[1:]:
        assert len({row.count("&") for row in table.splitlines() if row.endswith(r"\\")}) == 1


def test_the_table_keeps_names_whole_and_sends_no_terminal_codes(tmp_path):
    long = " ".join(["CNOT(0,1)"] * 20)
    lines = [Line([name], 0.95) for name in [long, *HOSTILE]] + synthetic.controls()
    text = render(synthetic.sweep(tmp_path, lines, dataset="a\x1b[2J\nb"))
    rows = text.splitlines()
    assert rows[0] == r"a\x1b[2J\nb"
    assert all(any(row.endswith(name) for row in rows) for name in [long, *HOSTILE])


def test_the_usual_table_fits_a_terminal_and_gives_the_majority_share(tmp_path):
    text = render(synthetic.sweep(tmp_path, synthetic.cnot_lines({})), top=10)
    assert max(map(len, text.splitlines())) <= 100
    assert "majority class gives 25.00%" in " ".join(text.split())
