import pytest

from vessel_monai.errors import UsageError
from vessel_monai.io.case_table import facts_by_case, read_case_table
from vessel_monai.io.spacing import given_spacing

FACTS = {"spacing_mm": (0.012, 0.004), "spacing_source": "cases table", "eye_side": "left"}


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "cases.csv").write_bytes(text.encode(encoding))
    return read_case_table(tmp_path / "cases.csv", "choroid")


@pytest.mark.parametrize(
    "text",
    [
        'name,spacing_mm,eye_side\np/é,"0.012,0.004",left\n',
        "\ufeffName;Spacing across (mm);Spacing down (mm);Eye\r\np/é;0,012;0,004;OS\r\n;;;\r\n",
        "Study 7\n\ncase\tspacing_across_µm\tspacing_down_µm\tlaterality\tnotes\n p\\é \t12\t4\tL\tblinked\n",
        "name, spacing, side, key_frame\n./p/é, 0.012 x 0.004, Left, N/A",
    ],
)
def test_a_table_means_the_same_however_it_is_saved(tmp_path, text):
    assert read(tmp_path, text) == {"p/é": FACTS}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,spacing_mm\na,0.012,0.004\n", "line 2: more cells"),
        ("name,spacing_mm\na,12 x 4\n", "line 2.*micrometres"),
        ("name,eye_sid\na,left\n", "unknown column eye_sid"),
        ("name,eye_side\na,both\n", "line 2: the eye side 'both'"),
        ("name,eye_side\na,L\na,R\n", "line 3: a is listed twice"),
        ("name,key_frame\na,1.000\n", "whole number"),
        ("a,left\n", "no header"),
    ],
)
def test_a_slip_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, text)


def test_another_encoding_is_named(tmp_path):
    with pytest.raises(UsageError, match="CSV UTF-8"):
        read(tmp_path, "name,eye_side\né,L\n", "cp1252")


def test_rows_find_their_cases_with_or_without_folder_and_extension():
    table = {"a.png": {"key_frame": 1}, "p/b": {"key_frame": 2}, "c": {"key_frame": 3}}
    files = {"a": "a.png", "p/b": "p/b.dcm", "q/c": "q/c.dcm", "d": "d.png"}
    facts = facts_by_case(table, files, print)
    assert {name: row["key_frame"] for name, row in facts.items()} == {"a": 1, "p/b": 2, "q/c": 3}


def test_a_name_that_lost_its_leading_zeros_is_not_passed_over():
    with pytest.raises(UsageError, match="row for 7, which could be 007"):
        facts_by_case({"7": FACTS}, {"007": "007.png"}, print)


@pytest.mark.parametrize("text", ["0.2,0.3", "0.2, 0.3", "0.2x0.3", "0,2; 0,3", "[0.2, 0.3]", (0.2, 0.3)])
def test_a_spacing_as_people_type_it(text):
    assert given_spacing(text, "angio") == (0.2, 0.3)


@pytest.mark.parametrize("text", ["0.2", "0,2", "0.2,-0.3", "nan,1", "200,300", "a,b"])
def test_a_spacing_that_cannot_be_right_is_a_wrong_call(text):
    with pytest.raises(UsageError, match="spacing"):
        given_spacing(text, "angio")
