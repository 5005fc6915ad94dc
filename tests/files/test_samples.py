import gzip
import io
from datetime import datetime

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mintorus.errors import InputError, LimitError, MintorusError
from mintorus.files import formats
from mintorus.files.samples import Reading, read_samples

X, Y = [-180.0, -60.5, 0.0, 90.25], [1234.5, 0.25, -3.125, 2e-5]
ROWS = "-180,1234.5\n-60.5,0.25\n0,-3.125\n90.25,2e-5\n"
CLEAN = "phi,energy\n" + ROWS
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def pairs(samples):
    return samples.x[:, 0].tolist(), samples.y.tolist()


SAME_TABLE = {
    "semicolons and decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "spaces and decimal commas": EUROPEAN.replace(";", "  "),
    "thousands points": EUROPEAN.replace("1234,5", "1.234,5"),
    "thousands spaces": EUROPEAN.replace("1234,5", "1\u00a0234,5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "spaces": CLEAN.replace(",", "   "),
    "space after comma": CLEAN.replace(",", ", "),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "Fortran": CLEAN.replace("2e-5", "0.2D-04"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "title": "Scan 12, run of 2024-01-31\n\n" + CLEAN,
    "metadata": "Exported,2024-01-31\nPoints,4\n" + CLEAN,
    "title with numbers over spaces": "2 torsions, run 12\n" + CLEAN.replace(",", " "),
    "comments": '# a,"b\n' + CLEAN.replace("0,-3.125\n", "#5,7\n0,-3.125\n") + "# end\n",
    "commented header": "# " + CLEAN.replace(",", " "),
    "underlined header": "phi energy\n--- ------\n" + ROWS.replace(",", " ") + "==========\n",
    "comments after rows": CLEAN.replace("0.25\n", "0.25  # run 2, again\n").replace(",", " "),
    "empty rows": CLEAN.replace("\n", "\n\n,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "empty first column": "," + CLEAN.replace("\n", "\n,"),
    "separator line": "sep=;\n" + EUROPEAN,
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_tables_as_people_save_them(read, form):
    samples = read(SAME_TABLE[form])
    assert pairs(samples) == (X, Y)
    assert (samples.domain.names, samples.y_name) == (("phi",), "energy")


@pytest.mark.parametrize(
    ("header", "separator"),
    [
        ("phi (deg),energy (kJ/mol)\n", ","),
        ("phi,energy\ndeg,kJ/mol\n", ","),
        ("phi (deg) energy (kJ/mol)\n", " "),
        ("phi (deg) energy (kJ/mol)\n", "\t"),
    ],
)
def test_headers_keep_their_units_and_match_without_them(read, header, separator):
    samples = read(header + ROWS.replace(",", separator), x="PHI")
    assert (*samples.domain.names, samples.y_name) == ("phi (deg)", "energy (kJ/mol)")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_windows_encodings(read, encoding):
    samples = read(f"Winkel (°),Größe (µJ)\n{ROWS}".encode(encoding))
    assert (pairs(samples), samples.y_name) == ((X, Y), "Größe (µJ)")


def test_a_table_without_header_keeps_its_first_row(read):
    samples = read("\ufeff" + ROWS)
    assert (pairs(samples), samples.domain.names) == ((X, Y), ("x",))


def test_a_header_of_numbers(read):
    text = "angle,300,400\n0,1,2\n90,3,4\n"
    with pytest.raises(InputError, match="`header=1`"):
        read(text, x=1, y=2)
    assert pairs(read(text, x="angle", y="400", header=1)) == ([0, 90], [2, 4])


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert pairs(read_samples("-", 360)) == (X, Y)


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


def test_numpy_files(read):
    assert pairs(read(saved(np.save, np.column_stack([X, Y])), name="a.npy")) == (X, Y)
    assert pairs(read(saved(np.savez, y=Y, x=X), name="a.npz")) == (X, Y)
    assert read(saved(np.savez, x=np.c_[X, X], y=Y), [360, 360], name="a.npz").q == 2
    with pytest.raises(InputError, match="not a readable"):
        read(saved(np.save, np.array([print], dtype=object)), name="pickle.npy")


def test_a_workbook_with_a_title_dates_and_two_sheets(read):
    book = openpyxl.Workbook()
    for row in [["Scan"], [], ["phi", "energy"], *zip(X, Y, strict=True)]:
        book.active.append(row)
    assert pairs(read(saved(book.save), name="a.xlsx")) == (X, Y)
    book.create_sheet("tides").append([datetime(1970, 1, 2, 6), 1.5])
    with pytest.raises(InputError, match="2 tables"):
        read(saved(book.save), name="a.xlsx")
    assert pairs(read(saved(book.save), "1d", name="a.xlsx", table="tides")) == ([1.25], [1.5])


@pytest.mark.parametrize("between", ["\nRe: 2e4\nphi,energy\n", "# second run\n", "\n\n"])
def test_stacked_tables_are_neither_merged_nor_cut(read, between):
    text = CLEAN + between + ROWS.replace("0.25\n", "0.75\n")
    with pytest.raises(InputError, match="holds 2 tables"):
        read(text)
    assert read(text, table=2).y[1] == 0.75
    assert len(read(text, table="all")) == 8


def test_empty_rows_between_the_lines_of_a_grid_do_not_split_it(read):
    assert len(read("0 0 1\n90 0 2\n\n0 90 3\n90 90 4\n", [360, 360])) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("-180,", "about -180,"), "row 2, column 'phi': 'about -180' is not a"),
        (ROWS.replace("-180,1234.5", "(180),(12)"), "row 1, column 'column 1'"),
        (CLEAN + "100\n", "row 6"),
        (CLEAN.replace("0,-3.125", "0,-3,125"), "row 4.*3 cells"),
        ("phi,energy\n10,1,5\n20,2,5\n", "decimal commas"),
        ("a\tb\n10\t1,234\n20\t2,500\n", "two ways"),
        ("a;b\n0,5;1.234\n1,5;2.500\n", "two ways"),
        ("t,mag,err\n1,2,3\n", "1 't', 2 'mag', 3 'err'. If 'err' .* `sigma=err`"),
        ("phi,energy\n", "no rows"),
        ("", "no rows"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_the_decimal_mark_can_be_stated(read):
    text = "a\tb\n10\t1,234\n"
    assert [read(text, decimal=mark).y[0] for mark in ("comma", "point")] == [1.234, 1234]


def test_missing_values_are_named_and_dropped_only_on_request(read, caplog):
    text = CLEAN + "100,\nNaN,4\n"
    with pytest.raises(InputError, match=r"rows 6, 7: no value .*`drop_missing=True`"):
        read(text)
    assert pairs(read(text, drop_missing=True)) == (X, Y)
    assert "rows 6, 7" in caplog.text


def test_columns_by_name_or_number(read):
    text = "note,mag,t,err\n@home,15.5,52650.25,0.03\nfog,16,52651.5,0.04\n"
    samples = read(text, 0.1, x="t", y=2, sigma="err")
    assert (pairs(samples), samples.sigma.tolist()) == (
        ([52650.25, 52651.5], [15.5, 16]),
        [0.03, 0.04],
    )
    with pytest.raises(InputError, match="two roles"):
        read(text, x="t", y="t")


@pytest.mark.parametrize(
    ("stamp", "options", "days"),
    [
        ("1970-01-03 06:00", {}, 2.25),
        ("1970-01-03T08:00:00+02:00", {}, 2.25),
        ("3 Jan 1970", {}, 2),
        ("06:00", {}, 0.25),
        ("03/01/1970", {"date_format": "%d/%m/%Y"}, 2),
        ("19700103", {"date_format": "%Y%m%d"}, 2),
    ],
)
def test_dates_and_times(read, stamp, options, days):
    assert read(f"time,level\n{stamp},1.5\n", "1d", **options).x[0, 0] == days


def test_an_ambiguous_date_is_not_guessed(read):
    with pytest.raises(InputError, match="date_format=%d/%m/%Y"):
        read("time,level\n03/01/1970,1.5\n", "1d")


def test_one_time_column_folded_twice(read):
    samples = read("time,t\n2024-01-01,1\n", "1d,365.25d", x="time,time")
    assert samples.domain.names == ("time (1d)", "time (365.25d)")


@pytest.mark.parametrize(
    ("x", "period", "refused"),
    [
        (np.linspace(0, 6.1, 36), 360, True),
        (np.linspace(-180, 170, 36), "2pi", True),
        (np.linspace(1.7e9, 1.8e9, 36), "1d", True),
        (np.linspace(52650, 53010, 36), "2pi", False),
        (np.linspace(100, 106, 36), 360, False),
        (np.linspace(0, 360, 36), 0.1075, False),
    ],
)
def test_unit_mix_ups(read, x, period, refused):
    text = "".join(f"{value},1\n" for value in x)
    if refused:
        with pytest.raises(InputError, match=r"trust_period|time_unit=s"):
            read(text, period)
    assert len(read(text, period, trust_period=refused)) == 36


def test_a_fault_deep_in_a_long_table_has_its_line_number(read):
    lines = ["# title", "a,b", *(f"{i},{i / 7!r}" for i in range(3000))]
    samples = read("\n".join(lines), 7)
    assert (samples.y.tolist(), samples.rows[-1]) == ([i / 7 for i in range(3000)], 3002)
    assert read("\n".join([*lines[:2000], "", *lines[2000:]]), 7).rows[-1] == 3003
    lines[2500] = "1,x"
    with pytest.raises(InputError, match="row 2501"):
        read("\n".join(lines), 7)


@pytest.mark.parametrize("count", [2, 600])
def test_group_labels_stay_text_and_a_bad_group_stands_alone(tmp_path, count):
    labels = ["007", "7", "9007199254740993", "9007199254740992"]
    rows = [f"{label},{i},{i}" for label in labels for i in range(count)]
    (path := tmp_path / "stars.csv").write_text("\n".join(["star,t,mag", *rows, "bad,1,nan"]))
    groups = {label: g for (label,), g in Reading(period=1).select(path, "star").groups().items()}
    assert isinstance(groups.pop("bad"), InputError)
    assert {label: len(group) for label, group in groups.items()} == dict.fromkeys(labels, count)


NUMBERS = st.floats(-1e12, 1e12)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.tuples(NUMBERS, NUMBERS), min_size=1), st.sampled_from(",;\t "), st.booleans())
def test_numbers_come_back_to_the_last_bit(read, rows, separator, header):
    lines = [f"a{separator}b"] * header + [f"{a!r}{separator}{b!r}" for a, b in rows]
    assert list(zip(*pairs(read("\n".join(lines), 1)), strict=True)) == rows


PIECES = [*'0123456789,;\t \n\n\r".-#e:a\x00\u00b2', "2024-01-31", "nan", "1.5,2\n"]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(PIECES), max_size=30).map("".join) | st.binary(max_size=30),
    st.sampled_from(["a.csv", "a.csv", "a.csv", "a.xlsx", "a.npz"]),
)
def test_any_content_gives_finite_samples_or_our_own_error(read, content, name):
    try:
        samples = read(content, "1d", name=name)
    except MintorusError:
        return
    assert np.isfinite(samples.x).all() and np.isfinite(samples.y).all()


def test_derivative_columns_and_the_mix_ups_of_sign_and_unit(read):
    phi = np.arange(0, 360, 20)

    def table(factor):
        slopes = factor * np.cos(np.radians(phi)) * np.pi / 180
        rows = zip(phi, slopes, np.sin(np.radians(phi)), strict=True)
        return "phi,g,e\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows)

    (observed,) = read(table(1), derivatives="g").observations
    for factor in (-1, 180 / np.pi):
        with pytest.raises(InputError, match="derivative_scale"):
            read(table(factor), derivatives="g")
        (scaled,) = read(table(factor), derivatives="g", derivative_scale=1 / factor).observations
        np.testing.assert_allclose(scaled.values, observed.values)


def test_a_derivative_column_for_one_input_of_two(read):
    (observed,) = read("a,b,e,g\n1,2,3,4\n", [360, 360], derivatives="-,g").observations
    assert (observed.functional.axis, observed.values.tolist()) == (1, [4])


def test_a_long_double_spaced_table(read):
    assert len(read("".join(f"\n{i},{i % 7}\n" for i in range(400)), 9)) == 400


def test_a_remark_on_one_row(read):
    text = "phi,energy,remark\n" + ROWS.replace("0.25\n", "0.25,repeated\n")
    assert pairs(read(text, x="phi", y="energy")) == (X, Y)


@pytest.mark.parametrize("library", ["gzip", "bz2", "lzma"])
def test_unpacking_stops_at_the_row_limit(library, tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_ROWS", 100)
    monkeypatch.setattr(formats, "PIECE_BYTES", 1000)
    suffix = {name: ending for ending, name in formats.COMPRESSIONS.items()}[library]
    (path := tmp_path / f"t.csv{suffix}").write_bytes(__import__(library).compress(b"1,2\n" * 5000))
    with pytest.raises(LimitError, match=r"first part of .*: 250,"):
        read_samples(path, 360)


def test_a_compressed_file_is_judged_by_its_start(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_ROWS", 100_000)
    monkeypatch.setattr(formats, "PIECE_BYTES", 2**16)
    monkeypatch.setattr(formats, "JUDGED_BYTES", 2**19)
    rows = np.random.default_rng(0).uniform(0, 360, (10_000, 2))
    packed = gzip.compress("".join(f"{x:.6f},{y:.6f}\n" for x, y in rows).encode(), 1)
    (path := tmp_path / "t.csv.gz").write_bytes(packed * 5)
    assert len(read_samples(path, 360)) == 50_000
    path.write_bytes(packed * 11)
    with pytest.raises(LimitError, match=r"holds about 1?\d\d,\d+ rows .* Unpack it"):
        read_samples(path, 360)


@pytest.mark.parametrize("gap", ["NA", "#N/A", "null", "-", ">15.2"])
def test_a_gap_among_numbers_can_be_a_label(read, gap):
    text = f"phi;band;energy\n0;g;1,5\n90;{gap};-2\n180;g;{gap}\n270;{gap};1,234\n"
    samples = read(text, offsets="band", drop_missing=True)
    assert samples.y.tolist() == [1.5, -2, 1.234]
    assert samples.offsets.tolist() == ["g", gap, gap]
