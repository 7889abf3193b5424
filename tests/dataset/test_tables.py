import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boldsift.dataset.events import read_events
from boldsift.dataset.tables import MISSING, read_numbers, read_table, write_table
from boldsift.errors import BadDataError
from tests.small_files import put

words = st.text('ab1.,;é=+-@<>"/ ', min_size=1, max_size=8).map(lambda text: " ".join(text.split()))
grids = st.lists(st.tuples(*[words.filter(lambda word: word not in MISSING)] * 3), min_size=1)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(grids, st.booleans(), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(0, 3))
def test_any_text_survives_writing_and_any_way_of_saving(tmp_path_factory, rows, bom, end, blanks):
    path = tmp_path_factory.mktemp("table") / "table.tsv"
    write_table(path, pd.DataFrame(rows, columns=["a", "b", "c"]))
    text = "\ufeff" * bom + (path.read_text("utf-8") + "\t\t\n" * blanks).replace("\n", end)
    path.write_bytes(text.encode())
    assert list(read_table(path).itertuples(index=False, name=None)) == rows


def test_formulas_stay_text_and_negative_numbers_stay_numbers(tmp_path):
    path = write_table(tmp_path / "t.tsv", pd.DataFrame({"=name": ["=1+1", "@x", "-2", None]}))
    assert path.read_text().split() == ["'=name", "'=1+1", "'@x", "-2", "n/a"]


def test_numbers_keep_their_places_around_gaps(tmp_path):
    table = read_numbers(put(tmp_path / "t.tsv", "a\tb\nn/a\t 2.5 \n-1e-3\tNA\n"))
    np.testing.assert_array_equal(table, [[np.nan, 2.5], [-0.001, np.nan]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,age\n1,20\n", "commas"),
        ("id;age\n1;20,5\n", "semicolons"),
        ("My study\nid\tage\n1\t20\n", "title row"),
        ("My study\t\nid\tage\n1\t20\n", "title row"),
        ("id\tage\tage\n1\t2\t3\n", "two columns named 'age'"),
        ("id\tage\n1\t20\n2\n", "line 3"),
        ('id\tage\n"1\t20\n2\t30\n', "quotation mark"),
        ("name\tage\n1\t20\n", "no column 'id'.*name, age"),
        ("\n", "empty"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(BadDataError, match=cause):
        read_table(put(tmp_path / "t.tsv", text), ("id",))


def test_events_without_a_condition_are_counted_and_impulses_kept(tmp_path):
    text = "Onset\tDuration\tTrial_Type\n9\t0\tNone\n1\tn/a\t0\n5\t2\tn/a\nn/a\t1\tgo\n"
    events = read_events(put(tmp_path / "e.tsv", text))
    assert events.rows.to_numpy().tolist() == [[1, 0, "0"], [9, 0, "None"]]
    assert events.n_left_out == 2


def test_events_without_trial_type_list_the_candidates(tmp_path):
    path = put(tmp_path / "e.tsv", "onset\tduration\tstimulus\tresponse\n1\t2\tface\tleft\n")
    with pytest.raises(BadDataError, match="stimulus, response"):
        read_events(path)
    assert list(read_events(path, "stimulus").rows["trial_type"]) == ["face"]


@pytest.mark.parametrize(
    ("text", "cause"), [("a\tb\n\n", "no rows"), ("0.5\t-1\n0.25\t2\n", "starts with values")]
)
def test_numbers_need_both_a_header_and_rows(tmp_path, text, cause):
    with pytest.raises(BadDataError, match=rf"t\.tsv .*{cause}"):
        read_numbers(put(tmp_path / "t.tsv", text))


def test_columns_may_be_named_by_whole_numbers(tmp_path):
    table = read_numbers(put(tmp_path / "t.tsv", "1\t2.0\n0.25\t2\n"))
    assert table.to_dict("list") == {"1": [0.25], "2.0": [2]}


def test_a_parcel_table_with_no_rows_fails_its_participant(boldsift, tmp_path):
    name = "sub-01_task-rest_atlas-A_stat-mean_timeseries.tsv"
    put(tmp_path / "bids/sub-01/func" / name, "left\tright\n")
    done = boldsift(tmp_path / "bids", tmp_path / "out", "participant", expect=65)
    assert name in "".join(done.stderr.split())


def test_floats_are_written_beside_text_that_stays_as_it_is(tmp_path):
    table = pd.DataFrame(
        {
            "name": ["banana 5%s", 'say "nan"'],
            "r": np.float32([0.5, np.nan]),
            "p": [1 / 3, 1e-12],
            "n": [3, 4],
            "z": [np.nan, -2.0],
        }
    )
    assert write_table(tmp_path / "t.tsv", table).read_text().splitlines() == [
        "name\tr\tp\tn\tz",
        "banana 5%s\t0.5\t0.33333333\t3\tn/a",
        '"say ""nan"""\tn/a\t1e-12\t4\t-2',
    ]
