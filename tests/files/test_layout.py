"""Blocks and headers, in files laid out as other programs write them."""

import gzip
import logging

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mintorus.errors import InputError, LimitError
from mintorus.files.formats import read_table
from mintorus.files.known import read_known
from mintorus.files.samples import Reading
from mintorus.torus.domain import Domain

X = list(range(0, 360, 45))
Y = [1.5, 0.25, -2.0, 0.75, 3.5, -1.25, 0.5, 2.0]


def rows(form, values=Y):
    return "".join(
        form.format(x=x, y=y, n=n) + "\n" for n, (x, y) in enumerate(zip(X, values, strict=True), 1)
    )


def pairs(samples):
    return samples.x[:, 0].tolist(), samples.y.tolist()


def names(samples):
    return (*samples.domain.names, samples.y_name)


@pytest.mark.parametrize("space", [" ", "\t"])
def test_an_antenna_pattern_has_one_table_for_each_plane(read, space):
    text = "NAME Sector\nFREQUENCY 1800\nGAIN 17 dBi\nCOMMENT none\nHORIZONTAL 8\n"
    text += rows("{x} {y}") + "VERTICAL 8\n" + rows("{x} {y}", Y[::-1])
    text = text.replace(" ", space)
    with pytest.raises(InputError, match=r"(?s)2 tables.*'HORIZONTAL 8'.*'VERTICAL 8'"):
        read(text)
    assert pairs(read(text, table=1)) == (X, Y)
    assert pairs(read(text, table="VERTICAL 8")) == (X, Y[::-1])
    assert names(read(text, table=1)) == ("x", "y")


def test_a_preamble_of_numbers_with_their_descriptions(read, caplog):
    text = "Wing\n1   Number of polars\n 3.0  Reynolds number\n 0.0  Flap\n"
    assert pairs(read(text + rows("{x} {y} 0.01 0.0") + "EOT\n", x=1, y=2)) == (X, Y)
    assert "rows 2, 3, 4, 13: not data" in caplog.text


def test_names_that_a_comment_lists(read):
    text = "#! FIELDS psi file.free der_psi\n#! SET min_psi 0\n#! SET periodic_psi true\n"
    samples = read(text + rows("  {x}  {y}  0.5"), x="psi", y="file.free")
    assert pairs(samples) == (X, Y)


def test_names_with_padded_brackets(read):
    text = "Phi   [deg.]  Abs(Phi  )[dBi   ]  Ax.Ratio[dB    ]  \n" + "-" * 50 + "\n"
    samples = read(text + rows("  {x}     {y}    40"), x="phi", y=2)
    assert (pairs(samples), names(samples)) == ((X, Y), ("Phi [deg.]", "Abs(Phi)[dBi]"))


SAME = {
    "remarks": "phi,e,remark\n" + rows("{x},{y},run {n} of 8"),
    "remarks first": "remark,phi,e\n" + rows("fine,{x},{y}"),
    "remarks between tabs": "phi\te\tremark\n" + rows("{x}\t{y}\trun {n} of 8"),
    "one remark": "phi,e\n" + rows("{x},{y}").replace("3.5", "3.5,ran twice"),
    "one remark after spaces": "phi e remark\n" + rows("{x} {y}").replace("3.5", "3.5 ran 2 times"),
    "a line break in a remark": "phi,e,remark\n" + rows('{x},{y},"say ""a""\nand b"'),
    "an open quotation mark": "phi,e,remark\n" + rows("{x},{y},ok").replace("3.5,ok", '3.5,"ok'),
    "ditto marks": "phi,e,remark\n" + rows('{x},{y},"'),
    "a pandas index": ",phi,e\n" + rows("{n},{x},{y}"),
    "R's row names": '"phi" "e"\n' + rows('"{n}" {x} {y}'),
    "Markdown": "```\n| phi | e |\n|--:|:--|\n" + rows("| {x} | {y} |") + "```\n",
    "tabs that align": "phi\t\te\n" + rows("{x}\t\t{y}").replace("180\t", "180"),
    "degree signs": "phi,e\n" + rows("{x}°,{y}"),
    "doubled carriage returns": ("phi,e\n" + rows("{x},{y}")).replace("\n", "\r\r\n"),
    "a row of dashes for units": "phi,e\n-,-\n" + rows("{x},{y}"),
    "full-width digits": "phi,e\n" + rows("{x},{y}").replace("-2.0", "\uff0d\uff12\uff0e\uff10"),
    "totals": "phi,e\n" + rows("{x},{y}") + "Total,6.25\n",
    "totals under labels": "remark,phi,e\n" + rows("ok,{x},{y}") + "Total,1260,6.25\n",
    "the value first": "e,phi\n" + rows("{y},{x}"),
    "a long preamble": "Some words about the run\n" * 20_000 + "phi,e\n" + rows("{x},{y}"),
}


@pytest.mark.parametrize("form", SAME)
def test_ordinary_ways_of_saving(read, form):
    samples = read(SAME[form])
    assert (pairs(samples), names(samples)) == ((X, Y), ("phi", "e"))


def test_utf_8_is_not_taken_for_another_encoding(tmp_path):
    (path := tmp_path / "a.csv").write_text("phi\n\u2212180\n\u2212120.5\n1200\n60\n", "utf-8")
    assert read_table(path).numbers(0).tolist() == [-180, -120.5, 1200, 60]


def test_a_known_function_may_have_remarks_and_errors_but_needs_both_coefficients(tmp_path):
    domain, path = Domain.of(1, 360), tmp_path / "a.csv"
    path.write_text("k,cosine,sine,cosine_error,remark\n0,2,0,0.1,mean\n1,0,3,0.1,first\n")
    assert read_known(path, domain)(90) == pytest.approx(5)
    path.write_text("k,cosine\n0,2\n1,3\n")
    with pytest.raises(InputError, match="no column 'sine'"):
        read_known(path, domain)


def test_a_compressed_file(read):
    assert pairs(read(gzip.compress(rows("{x},{y}").encode()), name="a.csv.gz")) == (X, Y)
    with pytest.raises(InputError, match=r"not a readable \.gz"):
        read(gzip.compress(rows("{x},{y}").encode())[:-9], name="a.csv.gz")


def test_an_empty_cell_between_tabs_keeps_the_others_in_place(read):
    text = "Run 7 of 9\nt\ta\tb\n" + rows("{x}\t0.5\t{y}").replace("0.5\t3.5", "\t3.5")
    assert pairs(read(text, x="t", y="b")) == (X, Y)
    with pytest.raises(InputError, match=r"row 7.*2 cells"):
        read(text.replace("\t", " "), x="t", y="b")


def test_a_thousands_comma_does_not_pass_as_a_remark(read):
    text = "phi,e,remark\n" + rows("{x},{y},ok").replace("3.5", "1,003.5")
    with pytest.raises(InputError, match=r"row 6.*4 cells"):
        read(text)


def test_the_value_before_the_input_is_never_read_as_the_input(read):
    assert pairs(read(rows("{y},{x}"))) == (X, Y)
    scattered = "e,phi\n1.5,200\n0.25,17\n-2,95\n"
    with pytest.raises(InputError, match="'phi' looks more like an input than 'e'"):
        read(scattered)
    assert read(scattered, x="e", y="phi").y[0] == 200


def test_labelled_curves_are_not_pooled_unasked(read):
    text = "molecule,phi,e\n" + rows("a,{x},{y}") + rows("b,{x},{y}")
    with pytest.raises(InputError, match="`group_by`"):
        read(text)
    assert len(read(text, x="phi", y="e")) == 16


def test_limits_are_missing_values(read, caplog):
    text = "t,mag\n" + rows("{x},{y}").replace("1.5", ">15.2").replace("3.5", "< 9")
    with pytest.raises(InputError, match=r"rows 2, 6: .*`drop_missing=True`"):
        read(text)
    assert read(text, drop_missing=True).y.tolist() == Y[1:4] + Y[5:]
    assert "rows 2, 6" in caplog.text


@pytest.mark.parametrize(
    "labels", [("#1", "#2"), ("a", "#b"), ("#a", "-1"), ("3", "#4"), ("a", "total")]
)
def test_labels_that_start_like_comments(tmp_path, labels):
    text = "# scans\nid,phi,e\n" + "".join(rows(label + ",{x},{y}") for label in labels)
    (path := tmp_path / "a.csv").write_text(text)
    groups = Reading(period=360).select(path, "id").groups()
    assert {key: pairs(each) for (key,), each in groups.items()} == dict.fromkeys(labels, (X, Y))


def test_a_row_with_no_label_fails_alone_or_is_left_out(tmp_path, caplog):
    (path := tmp_path / "a.csv").write_text("id,phi,e\n" + rows("a,{x},{y}") + ",10,1\n")
    assert "row 10" in str(Reading(period=360).select(path, "id").groups()["",])
    assert list(Reading(period=360, drop_missing=True).select(path, "id").groups()) == [("a",)]
    assert "row 10" in caplog.text


def test_points_that_come_again_with_no_line_between_are_one_table(read):
    assert len(read("phi,e\n" + 2 * rows("{x}°,{y}"))) == 16


def test_a_double_spaced_table_keeps_its_line_numbers(read):
    lines = ["phi,e", *(f"{i},{i % 7}" for i in range(300))]
    lines[200] += "\n1000,1"
    samples = read("\n\n".join(lines), 9)
    assert samples.rows.tolist() == [*range(3, 402, 2), *range(402, 603, 2)]
    assert samples.x[[199, 200, 201], 0].tolist() == [199, 1000, 200]


def test_a_row_that_was_commented_out_is_named(read, caplog):
    assert len(read("phi,e\n" + rows("{x},{y}").replace("90,", "# 90,"))) == 7
    assert "row 4: not data" in caplog.text


ODD = [
    "#NULL!,7",
    "north,7",
    "7,failed",
    "7",
    "7,",
    ",7",
    "#7,7",
    "7,7,7",
    "7 7,7",
    "7,7 fine",
    "x7,7",
]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.sampled_from(ODD), st.integers(0, 8), st.sampled_from(",;\t "), st.booleans())
def test_no_row_disappears_unnamed(read, odd, place, separator, header):
    lines = ["phi,e"] * header + rows("{x},{y}").splitlines()
    lines.insert(place + header, odd)
    said = []
    handler = logging.Handler()
    handler.emit = lambda record: said.append(record.getMessage())
    logging.getLogger("mintorus").addHandler(handler)
    try:
        samples = read("\n".join(lines).replace(",", separator), x=1, y=2)
    except InputError as error:
        said.append(str(error))
    else:
        assert set(zip(X, Y, strict=True)) <= set(zip(*pairs(samples), strict=True))
        if len(samples) == 9:
            return
    finally:
        logging.getLogger("mintorus").removeHandler(handler)
    assert f"row {place + header + 1}" in " ".join(said) or "2 tables" in " ".join(said)


def test_a_word_far_down_a_long_column_changes_no_other_row(read, monkeypatch):
    monkeypatch.setattr("mintorus.files.text.ROWS_AT_ONCE", 100)
    y = np.random.default_rng(0).normal(size=3000)
    lines = [f"{i};{value!r}".replace(".", ",") for i, value in enumerate(y.tolist())]
    lines[2750] = "2750;>3"
    assert read("\n".join(lines), 7, drop_missing=True).y.tolist() == np.delete(y, 2750).tolist()


def test_samples_saved_along_one_line_are_refused(read):
    with pytest.raises(LimitError, match="one row per sample"):
        read("1.5," * 20_000)


def test_too_many_rows_are_refused_before_the_text_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr("mintorus.files.formats.MAX_ROWS", 100)
    monkeypatch.setattr("mintorus.files.formats.from_bytes", None)
    (path := tmp_path / "a.csv").write_text("1,2\n" * 101)
    with pytest.raises(LimitError, match="101"):
        read_table(path)
