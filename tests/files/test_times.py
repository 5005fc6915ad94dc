"""Dates, times and the unit of a period, in text and in workbooks."""

import io
from datetime import datetime, time

import numpy as np
import openpyxl
import pytest

from mintorus.errors import InputError


def hours(stamp):
    return (np.datetime64(stamp, "us") - np.datetime64(0, "s")) / np.timedelta64(1, "h")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2023-05-17 22:00:00 UTC", "2023-05-17T22:00"),
        ("17-May-23", "2023-05-17"),
        ("2023/05/17 10:30 PM", "2023-05-17T22:30"),
        ("2023/05/17 12:30 am", "2023-05-17T00:30"),
        ('"September 7, 2023 6:15:30.25"', "2023-09-07T06:15:30.25"),
        ("17.05.2023 06:00", "2023-05-17T06:00"),
        ("5/17/23", "2023-05-17"),
        ("2023-05-17 24:00", "2023-05-18"),
        ("2023-05", "2023-05-01"),
        ("2023-05-17T01:00-0330", "2023-05-17T04:30"),
        ("30:15", "1970-01-02T06:15"),
    ],
)
def test_ways_to_write_a_time(read, written, meant):
    assert read(f"time,level\n{written},1.5\n", "12h").x[0, 0] == hours(meant)


def test_an_early_date_is_right_or_refused(read):
    try:
        samples = read("time,level\n1610-01-07T21:00+01:00,1.5\n", "12h")
    except InputError as error:  # pandas 2 has no dates before 1677
        assert "row 2" in str(error)
    else:
        assert samples.x[0, 0] == hours("1610-01-07T20:00")


@pytest.mark.parametrize("options", [{}, {"date_format": "%Y-%m-%d %H:%M"}])
@pytest.mark.parametrize("odd", ["now", "today", "2023-02-30 06:00", "2023-05-17 06:61", "06:00"])
def test_a_cell_that_is_no_time_is_refused(read, odd, options):
    text = f"time,level\n2023-05-17 06:00,1\n{odd},2\n2023-05-18 06:00,3\n"
    with pytest.raises(InputError, match="row 3"):
        read(text, "1d", **options)


def test_times_with_and_without_a_zone_are_not_mixed(read):
    with pytest.raises(InputError, match="time zone"):
        read("time,level\n2023-05-17T06:00:00Z,1\n2023-05-17T07:00:00,2\n", "1d")


def test_minutes_and_seconds_are_not_taken_for_hours(read):
    with pytest.raises(InputError, match="row 2"):
        read("time,level\n00:01.5,1\n", "10s")
    assert read("time,level\n00:01.5,1\n", "10s", date_format="%M:%S.%f").x[0, 0] % 10 == 1.5


def test_one_date_settles_the_order_of_day_and_month_for_all(read):
    samples = read("time,level\n01/02/2023,1\n13/02/2023,2\n", "24h")
    assert samples.x[0, 0] == hours("2023-02-01")


@pytest.mark.parametrize("x", [None, "Date", "Time", "Date,Time"])
@pytest.mark.parametrize("separator", [",", " "])
def test_a_date_and_a_time_in_two_columns_are_one_input(read, x, separator):
    text = "Date,Time,Level\n2023/05/17,06:00,1.5\n2023/05/18,18:30,2.5\n".replace(",", separator)
    samples = read(text, "12.42h", x=x)
    assert samples.x.tolist() == [[hours("2023-05-17T06:00")], [hours("2023-05-18T18:30")]]


def test_one_name_above_a_date_and_its_time(read):
    samples = read("when level\n2023-05-17 10:00 PM 1.5\n", "12h", x="when", y="level")
    assert samples.x[0, 0] == hours("2023-05-17T22:00")


def test_a_clock_that_is_not_the_time_of_the_row_is_not_joined(read):
    samples = read("date,sunrise,y\n2023-05-17,05:10,1\n", "24h", x="date", y="y")
    assert samples.x[0, 0] == hours("2023-05-17")


@pytest.mark.parametrize(
    ("name", "options", "period"),
    [
        ("hour", {}, 48),
        ("MJD", {}, 2),
        ("t (s)", {}, 172800),
        ("time_min", {}, 2880),
        ("day_of_year", {}, 2),
        ("t", {"time_unit": "h"}, 48),
        ("t", {"trust_period": True}, 2),
    ],
)
def test_a_period_is_converted_to_the_unit_of_plain_numbers(read, name, options, period):
    assert read(f"{name},y\n1,2\n", "2d", **options).period == [period]


def test_the_unit_of_a_period_is_never_dropped(read):
    for name in ("t", "h", "hours or days"):
        with pytest.raises(InputError, match="`time_unit=d`"):
            read(f"{name},y\n52650.4,2\n", "2.58h")
    assert read("t,y\n1700000000,2\n", "86400s").period == [86400]
    with pytest.raises(InputError, match="`time_unit=ms`"):
        read("t,y\n1700000000000,2\n", "86400s")


def test_an_angle_named_in_the_other_unit_is_refused(read):
    with pytest.raises(InputError, match="`period=2pi`"):
        read("phi (rad),y\n0.5,1\n0.7,2\n", 360)


def workbook(rows, number_format=None):
    book = openpyxl.Workbook()
    for row in [["t", "y"], *rows]:
        book.active.append(row)
    for (cell,) in book.active.iter_rows(min_row=2, max_col=1) if number_format else ():
        cell.number_format = number_format
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("number_format", ["h:mm", "[h]:mm", "[Red]h:mm:ss"])
def test_a_workbook_keeps_hours_past_midnight(read, number_format):
    content = workbook([[0.25, 1], [1.0, 2], [1.25, 3], [70.5, 4]], number_format)
    assert read(content, "12h", name="a.xlsx").x[:, 0].tolist() == [6, 24, 30, 1692]


def test_a_workbook_keeps_dates_and_times(read):
    content = workbook([[datetime(2023, 5, 17), 1], [datetime(2023, 5, 17, 6, 30), 2]])
    found = read(content, "12h", name="a.xlsx").x[:, 0].tolist()
    assert found == [hours("2023-05-17"), hours("2023-05-17T06:30")]
    assert read(workbook([[time(6, 30), 1]]), "12h", name="a.xlsx").x[0, 0] == 6.5


def test_a_number_in_a_workbook_stays_a_number(read):
    content = workbook([[10, 1.234], [20, "2,500"], [30, 0.1 + 0.2]])
    assert read(content, name="a.xlsx", decimal="comma").y == pytest.approx([1.234, 2.5, 0.3])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[0, 1], [90, "=B2*2"], [180, 3]], r"row 3.*formula with no saved value"),
        ([[0, "=A2"], [90, "=A3"]], r"row 2.*formula with no saved value"),
        ([["=1", "=2"], ["=3", "=4"]], r"row 2.*formula with no saved value"),
        ([[0, 1], ["#NULL!", 2], [180, 3]], "row 3: no value"),
    ],
)
def test_cells_with_no_value_are_named(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(workbook(rows), name="a.xlsx")


@pytest.mark.parametrize("cell", ["now", "today", "1200", "2023-02-30 00:00"])
def test_a_stray_cell_among_iso_times_is_named(read, cell):
    text = f"t,y\n2023-05-17 01:00,1\n2023-05-17 02:00,2\n{cell},3\n2023-05-17 04:00,4\n"
    with pytest.raises(InputError, match=f"row 4, column 't': '{cell}' cannot be read as a time"):
        read(text, "24h")


def test_iso_times_across_the_parts_that_are_parsed(read, monkeypatch):
    monkeypatch.setattr("mintorus.files.text.ROWS_AT_ONCE", 2)
    stamps = ["2023-05-17T01:00", "2023-05-17T02:00", "2023-05-17T03:00:00.25", "2023-05-17T04:00"]

    def table(*zones):
        return "t,y\n" + "".join(f"{t}{zone},1\n" for t, zone in zip(stamps, zones, strict=True))

    expected = np.array([hours(stamp) for stamp in stamps])
    assert read(table(*"ZZZZ"), "24h").x[:, 0].tolist() == expected.tolist()
    moved = read(table("Z", "Z", "+02:00", "+02:00"), "24h").x[:, 0]
    assert moved == pytest.approx(expected - [0, 0, 2, 2], rel=0, abs=1e-9)
    with pytest.raises(InputError, match="some times have a time zone"):
        read(table("Z", "Z", "", ""), "24h")
    with pytest.raises(InputError, match="'2023-05-17T01:00Z' is not a number"):
        read(table(*"ZZZZ"), x="y", y="t")
