"""What the root conftest.py does with `--deals`, when all three studies are there."""

import csv
import re
import shutil
import sys

import openpyxl
import pytest

from tests.docs_examples import ROOT

OPEN = ROOT / "experiments/forecast_drift/deals.csv"
FIRST_CHECK = ("experiments/forecast_drift", "--collect-only")


@pytest.fixture
def run(studies):
    for name in [name for name in sys.modules if name.partition(".")[0] == "experiments"]:
        del sys.modules[name]  # So that the copy is imported. pytester puts these back.
    return lambda *arguments: studies.runpytest("-m", "fake", "-q", *arguments)


def selected(result):
    return set(re.findall(r"(?m)^experiments/(\w+)/\w+\.py::", str(result.stdout)))


@pytest.mark.parametrize("study", ["coin_flip", "forecast_drift"])
def test_with_no_path_the_file_chooses_its_study(run, study):
    assert selected(run("--collect-only", f"--deals={ROOT}/experiments/{study}/deals.csv")) == {study}


def test_a_file_that_fits_no_study_gets_the_reason_of_each(run, studies):
    (studies.path / "other.csv").write_text("deal_id,amount\n1,2\n")
    result = run("--deals=other.csv")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["coin_flip: *", "*--column='rep=*", "forecast_drift: *", "*--column='stage=*"])


def test_a_file_that_fits_both_studies_is_run_by_one_at_most(run, studies):
    rows = (ROOT / "experiments/coin_flip/deals.csv").read_text().replace("closed", "Close Date", 1).splitlines()
    lines = [f"{rows[0]},stage,last_activity", *(f"{row},," for row in rows[1:])]
    (studies.path / "all.csv").write_text("\n".join([*lines, "N,Alva,yes,,2026-08-20,5,no,proposal,2026-08-01"]))
    run("--deals=all.csv").stderr.fnmatch_lines(["*Name the study*"])
    assert selected(run("--collect-only", "--deals=all.csv", "--target=9")) == {"forecast_drift"}
    assert selected(run("--collect-only", "--deals=all.csv", "experiments/coin_flip")) == {"coin_flip"}


def test_deals_and_a_lesson_do_not_go_together(run):
    run(f"--deals={OPEN}", "--topic=Tea").stderr.fnmatch_lines(["*The lesson class reads no --deals*"])


def test_a_space_serves_for_the_equals_sign(run, studies, tmp_path_factory):
    inside, outside = (shutil.copy(OPEN, folder) for folder in (studies.path, tmp_path_factory.mktemp("elsewhere")))
    assert selected(run("--collect-only", "--deals", inside)) == {"forecast_drift"}
    assert run(*FIRST_CHECK, "--deals", outside).ret == 0


@pytest.mark.parametrize(
    ("change", "flag"),
    [
        (lambda text: re.sub(r",\d+000,", ",1.500,", text).encode(), "--decimal=,"),
        (lambda text: re.sub(r"\d{4}-(\d\d)-\d\d", r"01/\1/2026", text).encode(), "--date-order=dmy"),
        (lambda text: text.encode("utf-16-le"), "--encoding=utf-16-le"),
        (lambda text: text.replace("amount", "amounts", 1).encode(), "--column=amount=amounts"),
    ],
    ids=["decimal", "dates", "encoding", "column"],
)
def test_an_error_names_the_option_that_mends_it(run, studies, change, flag):
    (studies.path / "export.csv").write_bytes(change(OPEN.read_text(encoding="utf-8")))
    assert flag in str(run(*FIRST_CHECK, "--deals=export.csv").stderr)
    assert run(*FIRST_CHECK, "--deals=export.csv", "--today=2026-11-02", flag).ret == 0


def test_a_workbook_with_two_sheets_of_deals(run, studies):
    book = openpyxl.Workbook()
    for sheet in (book.create_sheet("North"), book.create_sheet("South")):
        for row in csv.reader(OPEN.read_text(encoding="utf-8").splitlines()):
            sheet.append(row)
    book.save(studies.path / "export.xlsx")
    assert "--sheet=South" in str(run(*FIRST_CHECK, "--deals=export.xlsx").stderr)
    assert run(*FIRST_CHECK, "--deals=export.xlsx", "--sheet=South").ret == 0
