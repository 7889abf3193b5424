import pandas as pd
import pytest

from boldsift.dataset.columns import named_columns
from boldsift.dataset.people import PeopleTable, read_exclusions
from boldsift.errors import BadDataError, UsageError
from boldsift.settings import Settings
from tests.small_files import put

ON_DISK = ["007", "008", "009", "010"]
PEOPLE = [f"sub-{label}" for label in ON_DISK]


def table_of(tmp_path, *cells):
    rows = "".join(f"{person}\t{cell}\n" for person, cell in zip(PEOPLE, cells, strict=True))
    return PeopleTable.read(put(tmp_path / "p.tsv", f"participant_id\tx\n{rows}"), ON_DISK)


def test_a_spreadsheets_file_reads_as_a_clean_one(tmp_path):
    text = (
        "\ufeffParticipant_ID \t X\r\n 10\t b\r\n007\ta \r\nsub-009\tb\r\nSUB-008\ta\r\n\r\n\t\r\n"
    )
    table = PeopleTable.read(put(tmp_path / "p.tsv", text), ON_DISK)
    assert table.levels("x").to_dict() == dict(zip(PEOPLE, "aabb", strict=True))


@pytest.mark.parametrize(
    ("cells", "asked", "values", "classes"),
    [
        (["Patient", "patient ", "patient", "HC"], (), ["patient"] * 3 + ["HC"], ("patient", "HC")),
        (["sé", "se\u0301", "Sé.", "ｓé"], ("sé",), ["sé"] * 4, ("sé", "not sé")),
        (["autism", "control"] * 2, (), ["autism", "control"] * 2, ("autism", "control")),
        (["1", "2", "2.0", "1"], (), ["1", "2", "2", "1"], ("2", "1")),
        (["1", "2", "2.0", "1"], ("1", "2"), ["1", "2", "2", "1"], ("1", "2")),
        (["NA", "None", "NA", "None"], ("NA", "None"), ["NA", "None"] * 2, ("NA", "None")),
        (["a", "b", "c", "d"], ("a+B", "c"), ["a+B", "a+B", "c", "d"], ("a+B", "c")),
        (["a+b", "b", "a", "b"], ("a+b", "b"), ["a+b", "b", "a", "b"], ("a+b", "b")),
        (["1.5", "2.25", "3", "40"], (), [1.5, 2.25, 3, 40], ()),
    ],
)
def test_targets(tmp_path, cells, asked, values, classes):
    read, found = table_of(tmp_path, *cells).target("x", asked)
    assert (list(read), found) == (values, classes)


def test_a_missing_value_is_no_class(tmp_path):
    values, classes = table_of(tmp_path, "a", "n/a", "b", "").target("x", ())
    assert classes == ("a", "b")
    assert list(values.isna()) == [False, True, False, True]


def test_among_numeric_codes_na_is_neither_a_site_nor_one_of_the_rest(tmp_path):
    table = table_of(tmp_path, "1", "0", "NA", "2")
    assert list(table.levels("x").fillna("gap")) == ["1", "0", "gap", "2"]
    assert list(table.target("x", ("1",))[0].fillna("gap")) == ["1", "not 1", "gap", "not 1"]
    assert table.target("x", ("1", "not 1"), may_be_absent=True)[0].isna().sum() == 1
    assert list(table.target("x", ("NA",))[0]) == ["not NA", "not NA", "NA", "not NA"]
    with pytest.raises(BadDataError, match="line 4"):
        table_of(tmp_path, "1", "0", "#DIV/0!", "1").target("x", ("1",))


@pytest.mark.parametrize("adjustment", [{"covariates": ["X"]}, {"site": "X"}])
def test_the_target_is_not_adjusted_for_under_another_spelling(tmp_path, adjustment):
    settings = Settings(target="x", **adjustment)
    with pytest.raises(UsageError, match="is the target"):
        named_columns(table_of(tmp_path, *"abab"), pd.DataFrame(), settings)


@pytest.mark.parametrize("cell", ["89+", "23,5", "twenty", "1,234"])
def test_an_odd_age_is_refused_with_its_line(tmp_path, cell):
    with pytest.raises(BadDataError, match="line 4"):
        table_of(tmp_path, "20", "31", cell, "45").values("x")


def test_decimal_commas_throughout_do_not_become_levels(tmp_path):
    with pytest.raises(BadDataError, match="decimal point"):
        table_of(tmp_path, "20,5", "31,5", "22,1", "45,0").values("x")


def test_an_unknown_class_lists_the_levels(tmp_path):
    with pytest.raises(UsageError, match="'patent' is not a level.*control, patient"):
        table_of(tmp_path, *["patient", "control"] * 2).target("x", ("patent", "control"))


def test_a_repeated_row_counts_once_unless_it_conflicts(tmp_path):
    path = put(tmp_path / "p.tsv", "participant_id\tx\nsub-007\ta\n007\ta\n")
    assert len(PeopleTable.read(path, ON_DISK).rows) == 1
    with pytest.raises(BadDataError, match="sub-007 is listed twice"):
        PeopleTable.read(put(path, "participant_id\tx\nsub-007\ta\n007\tb\n"), ON_DISK)


def test_exclusions_allow_reasons_and_refuse_typing_errors(tmp_path):
    text = "participant_id\treason\n# pilots\n7\tfell asleep\n\nsub-008, sub-009 # like sub-010\n"
    assert read_exclusions(put(tmp_path / "x.txt", text), PEOPLE) == set(PEOPLE[:3])
    with pytest.raises(BadDataError, match="line 1: 'sub-070'"):
        read_exclusions(put(tmp_path / "x.txt", "sub-070"), PEOPLE)
    with pytest.raises(BadDataError, match="one ID a line"):
        read_exclusions(put(tmp_path / "x.txt", "007, 008"), PEOPLE)
