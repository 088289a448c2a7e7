import datetime

import numpy as np
import pandas as pd
import pytest

import alma_models as alma
from tests.helpers import RAGGED, read, table


def same(one, other):
    pd.testing.assert_frame_equal(one.to_frame().astype(str), other.to_frame().astype(str))


@pytest.mark.parametrize(
    "names",
    [
        ["task", "worker", "label"],
        ["Item ID", "Annotator", "Rating"],
        ["patient", "observer", "response"],
        ["orig_id", "!amt_worker_ids", "answer"],
    ],
)
def test_usual_column_names_are_recognised(names):
    frame = table(RAGGED).set_axis(names, axis=1).assign(id=range(13), annotation_id=0)
    same(alma.read(frame), read(RAGGED))


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        (["thing", "coder", "label"], {}, "holds the item. Name it with item="),
        (["item", "coder", "label"], {"label": "lable"}, "no column 'lable'"),
        (["item", "worker", "rater"], {}, "could be any of the columns 'worker', 'rater'"),
        (["item", "coder", "label"], {"label": "coder"}, "two roles"),
        (["item", "coder", "label"], {"repeats": "frist"}, "Did you mean 'first'"),
        (["item", "coder", "label"], {"classes": ["x", "y"]}, "'z' are not among the declared"),
        (["item", "coder", "label"], {"classes": "xyz"}, "takes a list"),
        (["item", "coder", "label"], {"gold": "label"}, "two roles"),
        (["item", "coder", "label"], {"known": {"nowhere": "x"}}, "None of the known answers"),
        (["item", "item", "label"], {}, "distinct names"),
    ],
)
def test_mistakes_name_their_cause(columns, options, message):
    with pytest.raises(alma.AlmaError, match=message):
        alma.read(table(RAGGED).set_axis(columns, axis=1), **options)


@pytest.mark.parametrize(
    ("separator", "encoding", "newline", "above"),
    [
        (",", "utf-8", "\n", ""),
        (";", "utf-8-sig", "\r\n", ""),
        ("\t", "utf-16", "\r\n", ""),
        ("|", "cp1252", "\r", ""),
        (", ", "utf-8", "\n", "# from a study, by hand\n\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, separator, encoding, newline, above):
    frame = table(RAGGED).replace("u", "zoë")
    lines = [separator.join(row) for row in [frame.columns, *frame.to_numpy()]]
    path = tmp_path / "labels.csv"
    path.write_text(above + "\n".join(lines) + "\n\n", encoding=encoding, newline=newline)
    same(alma.read(path), alma.read(frame))


def test_ids_in_files_are_text(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("item,coder,label\n007,NA,None\n7,null,x\n10,NA,NaN\n")
    with pytest.warns(alma.AlmaWarning) as caught:
        data = alma.read(path)
    assert list(data.items) == ["7", "10", "007"]
    assert list(data.coders) == ["NA", "null"]
    assert list(data.classes) == ["None", "x"]
    assert any("missing=" in str(warning.message) for warning in caught)
    assert alma.read(path, missing=["None"]).dropped == {"no label": 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no header"),
        (b"item,coder,label\n", "no row"),
        (b"item,coder,label\na,u,x,extra\n", "not a regular table"),
        (b"item,coder,label\na,u,x\nb,u,x,extra\n", "not a regular table"),
        (b'item,coder,label\na,u,"x\nb,u,y\n', "not a regular table"),
        (b"item,coder,label,label\na,u,x,y\n", "several columns called 'label'"),
        (b"PK\x03\x04\x00\x00", "damaged or locked archive"),
        (b"\x7fELF\x02\x01\x01\x00", "not a text file"),
    ],
)
def test_broken_files_are_refused(tmp_path, content, message):
    (tmp_path / "f.csv").write_bytes(content)
    with pytest.raises(alma.AlmaError, match=message):
        alma.read(tmp_path / "f.csv")


def test_several_files(tmp_path):
    frame, paths = table(RAGGED), [tmp_path / "1.csv", tmp_path / "2.tsv"]
    frame[:6].to_csv(paths[0], index=False)
    frame[6:].iloc[:, ::-1].to_csv(paths[1], index=False, sep="\t")
    same(alma.read(paths), alma.read(frame))
    with pytest.raises(alma.AlmaError, match="given twice"):
        alma.read([paths[0], paths[0]])
    frame[6:].assign(more=1).rename(columns=str.upper).to_csv(paths[1], index=False)
    same(alma.read(paths), alma.read(frame))
    frame.rename(columns={"coder": "rater"}).to_csv(paths[1], index=False)
    with pytest.raises(alma.AlmaError, match="differ in the columns 'coder', 'rater'"):
        alma.read(paths)


@pytest.mark.parametrize(
    "names",
    [
        [10, 2],
        [0.5, -1.25],
        [("a", 1), ("a", 2)],
        [datetime.date(2020, 1, 2), datetime.date(2020, 1, 1)],
        [pd.Timestamp("2020-01-01 10:00"), pd.Timestamp("2021-01-01")],
        ["名前", 3],
        [True, False],
    ],
    ids=str,
)
def test_names_of_any_kind_reach_the_results(names):
    column = pd.Series(names * 2, dtype=object)
    frame = pd.DataFrame({"item": column, "coder": column, "label": column})
    result = alma.aggregate(alma.read(frame, kind="classes"), "majority")
    assert dict(result.labels["label"].items()) == dict(zip(names, names, strict=True))
    assert set(result.coders.index) == set(names)


def test_an_item_can_span_columns():
    frame = pd.DataFrame({"doc": ["d", "d", "e", None], "line": [1, 2, 1, 1], "coder": "u"})
    data = alma.read(frame.assign(label=list("xyxq")), item=["doc", "line"], gold={("e", 1): "y"})
    assert data.items.names == ["doc", "line"]
    assert data.gold.to_dict() == {("e", 1): "y"}
    assert data.dropped == {"no item": 1}
    assert list(data.classes) == ["x", "y"]


def test_conflicting_gold_names_the_item():
    with pytest.raises(alma.AlmaError, match="'a' have more than one gold"):
        alma.read(table("a:u=x a:v=y").assign(gold=["x", "y"]))


def test_the_long_table_reads_back():
    data = read(RAGGED, gold={"a": "x", "c": "z"}, known={"b": "y"})
    again = alma.read(data.to_frame(), known="known")
    assert again.gold.to_dict() == {"a": "x", "c": "z"}
    assert again.fingerprint() == data.fingerprint() != read(RAGGED).fingerprint()


def test_annotations_are_immutable():
    with pytest.raises(ValueError, match="read-only"):
        read(RAGGED).codes.label[0] = 1


def test_vote_counts():
    counts = pd.DataFrame({"image": ["a", "b", "c"], "dog": [3, 0, 0], "cat": [1, 2, 0], "eel": 0})
    data = alma.read(counts, format="votes")
    assert data.anonymous
    assert list(data.classes) == ["dog", "cat", "eel"]
    np.testing.assert_array_equal(data.votes(), counts.iloc[:, 1:])
    with pytest.raises(alma.AlmaError, match="whole numbers"):
        alma.read(counts.assign(dog=[0.5, 1, 1]), format="votes")
    with pytest.raises(alma.AlmaError, match="name none"):
        alma.aggregate(data, "bias_ratio")
    with pytest.raises(alma.AlmaError, match="name no coders"):
        alma.fit(data, "dawid_skene")


def test_a_count_column_is_not_ignored_in_silence():
    with pytest.warns(alma.AlmaWarning, match="count="):
        assert len(alma.read(table("a:u=x b:u=y").assign(n=[5, 2]))) == 2
    assert len(alma.read(table("a:u=x b:u=y").assign(n=[5, 2]), count="n")) == 7


@pytest.mark.parametrize("separator", ["\t", ","])
def test_a_stray_quote_swallows_no_row_in_silence(tmp_path, separator):
    lines = ["item,coder,label,note", 'a,u,x,"so', "a,v,x,", 'b,u,y,5"', "b,v,y,"]
    path = tmp_path / "labels.txt"
    path.write_text("\n".join(lines).replace(",", separator))
    data = alma.read(path)
    assert "stray quote" in data.notices[0]
    assert len(data) == (4 if separator == "\t" else 2)


def test_a_wide_tables_names_are_never_taken_for_cells():
    counts = pd.DataFrame({"question": [3, 0], "statement": [1, 4], "skip": [1, 0]})
    named = counts.set_axis(pd.Index([10, 20], name="utterance"))
    data = alma.read(named, format="votes", missing=["skip"])
    assert (list(data.items), list(data.classes)) == ([10, 20], ["question", "statement"])
    assert data.notices == ("Dropped 1 cell with no label.",)
    assert "Took the column 'question'" in alma.read(counts, format="votes").notices[0]
    saved = counts.assign(item=["a", "b"], **{"Unnamed: 0": [0, 1]})
    assert list(alma.read(saved, format="votes").classes) == list(counts)


def test_every_item_needs_exactly_one_group():
    rows = table("a:u=x a:v=x b:u=y")
    data = alma.read(rows.assign(site=["n", None, "s"]), group="site")
    assert data.to_frame()["group"].tolist() == ["n", "n", "s"]
    assert list(alma.read(rows, group={"a": 2, "b": 1}).groups) == [1, 2]
    for sites, message in ((["n", "s", "s"], "more than one group"), (["n", "n", ""], "no group")):
        with pytest.raises(alma.AlmaError, match=message):
            alma.read(rows.assign(site=sites), group="site")
