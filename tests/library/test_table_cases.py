"""Case files: rows without a model, JSON, and rows as a design's levels."""

import csv
import io
import json

import pytest
from pydantic import BaseModel

from pytest_forklab import Design, ForklabError, TableError

from .test_table_files import workbook


class Case(BaseModel):
    id: str
    question: str
    answer: str


CASES = [
    {"id": "1", "question": "    return x", "answer": "6.02214E+23"},
    {"id": "2", "question": '\tif a; b:\n\t\tsay("å, ø")', "answer": "007"},
    {"id": "3", "question": "Total\u2028sum", "answer": "n/a"},
]
GRID = [list(CASES[0]), *(list(case.values()) for case in CASES)]


def as_csv(grid, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(grid)
    return text.getvalue()


LINES = "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in CASES)
SAVED = {
    "a.csv": as_csv(GRID),
    "semicolons.csv": as_csv(GRID, delimiter=";").encode("utf-8-sig"),
    "a.tsv": as_csv(GRID, delimiter="\t").encode("utf-16"),
    "title.csv": as_csv([["Cases, version 2"], [], *GRID]),
    "padded-title.csv": as_csv([["Cases", "", ""], *GRID]),
    "comments.csv": "# Source: support\n" + as_csv(GRID),
    "pandas.csv": as_csv([[index, *row] for index, row in zip(["", 0, 1, 2], GRID, strict=True)]),
    "a.xlsx": workbook(
        Cases=[["Cases"], [], GRID[0], [1, GRID[1][1], 6.02214e23], *GRID[2:]], Empty=[], About=[["Read me"], ["first"]]
    ),
    "a.jsonl": LINES,
    "windows.jsonl": ("\r\n" + LINES.replace("\n", "\r\n\r\n")).encode("utf-8-sig"),
    "lines.json": LINES,
    "lines.txt": LINES,
    "a.json": json.dumps(CASES, indent=2),
    "wrapped.json": json.dumps({"version": 2, "cases": CASES}, indent=2),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_format_gives_the_text_as_typed(read, name):
    assert read(SAVED[name], name=name) == CASES
    assert read(SAVED[name], Case, name=name) == [Case(**case) for case in CASES]


def test_spaces_are_the_cells_own_unless_the_file_is_spaced(read):
    assert read("id,text\n1, a \n") == [{"id": "1", "text": " a "}]
    assert read("id, text\n1,   a \n") == [{"id": "1", "text": "a"}]
    assert read('id,text\n1, "a, b"\n') == [{"id": "1", "text": "a, b"}]
    assert read("id,question,answer\n1, a,  b  \n", Case) == [Case(id="1", question="a", answer="b")]


def test_a_long_document_fits_in_a_cell(read):
    limit, document = csv.field_size_limit(), "A line, and more.\n" * 20_000
    assert read(as_csv([["id", "text"], ["a", document]]))[0]["text"] == document
    assert csv.field_size_limit() == limit


def test_json_values_keep_their_types_or_take_the_models(read):
    line = '{"ID": 7, "q": "Why?", "answer": 1.5, "tags": ["a"]}'
    assert read(line, name="a.jsonl") == [{"ID": 7, "q": "Why?", "answer": 1.5, "tags": ["a"]}]
    assert read(line, Case, name="a.jsonl", columns={"question": "q"}) == [Case(id="7", question="Why?", answer="1.5")]
    kept = read(LINES, name="a.jsonl", where={"id": [1, 3]})
    assert (kept, kept.left_out) == ([CASES[0], CASES[2]], {"where": [2]})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", LINES + '\n{"id": 4,\n{oops}\n', "Line 5 is not JSON: .* column 10. Likewise 1 more: 6"),
        ("a.jsonl", '{"id": 1\n' + LINES, "Line 1 is not JSON"),
        ("a.jsonl", LINES + "[1]\n", "Line 4 is not an object"),
        ("a.jsonl", LINES + '{"id": 4, "id": 5}\n', "Line 4 .* the key 'id' twice"),
        ("a.jsonl", LINES + "[" * 100_000, "Line 4 .* nested too deeply"),
        ("a.json", '[\n{"id": 1},\n{"id": 2}\n{"id": 3}]', "not JSON in line 4"),
        ("a.json", '{"a": [{}], "b": [{}]}', "lists under 'a', 'b'"),
        ("a.json", " \n", "empty"),
        ("a.csv", "id,text,text\n1,a,b\n", "two columns for text"),
        ("a.csv", "id,text\n1,a\n2,b, c\n3,d\n", "Row 3 has 3 cells"),
        ("a.csv", "id,text\n1,a,x\n2,b,y\n", "Row 1 .* If it is the header, name every column"),
        ("a.csv", "question\nHello, world\nHi, there\n", "Row 1 .* put quotes"),
        ("a.csv", "id,text\n1.23457E+11,a\n", "Row 2, column 'id': .* lost digits"),
        ("a.xlsx", workbook(A=GRID, B=GRID), "sheet='A' or sheet='B'"),
    ],
)
def test_a_broken_case_file_is_refused(read, name, content, message):
    with pytest.raises(TableError, match=message):
        read(content, name=name)


def test_a_json_row_that_breaks_the_model_is_named(read):
    with pytest.raises(TableError, match="Line 4, key 'answer': it is blank"):
        read(LINES + '{"id": 4, "question": "?"}', Case, name="a.jsonl")


@pytest.mark.parametrize(
    "rows",
    [CASES, [Case(**case) for case in CASES], [{"question": case["question"], "n": [1]} for case in CASES]],
    ids=["dicts", "pydantic", "no id"],
)
def test_reordering_or_adding_rows_changes_no_other_case(rows):
    def cases(rows):
        design = Design(case=rows)
        return {slot.id: design.objects(slot.cell)["case"] for slot in design}

    every, fewer = cases(iter(rows)), cases(rows[:0:-1])
    assert list(every.values()) == rows
    assert len(fewer) == 2
    assert all(every[run] == row for run, row in fewer.items())


def test_a_label_tells_a_person_which_row_it_is(read):
    rows = read("Customer ID;Ticket ID;Text\n7;T-1;Charged twice!\n7;T-2;Hvor er min pakke? Den er væk\n")
    assert Design(ticket=rows).levels["ticket"] == ["T-1", "T-2"]
    labels = Design(case=rows).levels["case"]
    assert [label[:-12] for label in labels] == ["Charged_twice_", "Hvor_er_min_pakke_Den_er_v_"]
    assert Design(case=[dict(reversed(row.items())) for row in rows]).levels["case"] == labels


def test_a_trial_gets_its_own_copy_of_a_row():
    design = Design(case=[{"id": "a", "history": []}], repeats=2)
    design.objects({"case": "a"})["case"]["history"].append("hello")
    assert design.objects({"case": "a"}) == {"case": {"id": "a", "history": []}}


@pytest.mark.parametrize("column", ["Ticket No.", "ticket_number", "ticketKey", "case_id", "Case Nr", "uuid"])
def test_a_column_named_like_an_id_labels_the_rows_if_each_has_its_own(column):
    def labels(*ids):
        return Design(ticket=[{column: one, "text": f"text {n}"} for n, one in enumerate(ids)]).levels["ticket"]

    assert labels("a", 7) == ["a", 7]
    assert [labels("a", other)[0][:7] for other in ("a", " ", None)] == ["text_0_"] * 3


def test_a_repeated_or_blank_id_is_named(read):
    with pytest.raises(ForklabError, match="row 5 of the file and row 1 of the file have the same id"):
        Design(case=_reversed_in_place(read(LINES + '\n{"id": 1}', name="a.jsonl")))
    with pytest.raises(ForklabError, match="the id of row 3 of the file is blank"):
        Design(case=read("id,text\n1,a\n,b\n2,c\n"))
    with pytest.raises(ForklabError, match="item 1 of the list and item 2 of the list are the same"):
        Design(case=[{"a": 1, "b": 2}, {"b": 2, "a": 1}])
    with pytest.raises(ForklabError, match=r"item 1 of the list is not JSON .* Give each row an id"):
        Design(case=[{"check": len}])


def _reversed_in_place(rows):
    rows.reverse()
    return rows
