import json

import pytest

from pytest_forklab.cli import main

from ..docs_examples import blocks

START = "from pytest_forklab import Forks\n"
ONE = START + "readings = Forks(a=[1, 5]).readings(lambda a: a, threshold=3)\n"


@pytest.fixture
def command(tmp_path, capsys):
    def run(source, *arguments, name="mine.py"):
        (tmp_path / name).write_text(source, encoding="utf-8")
        return main(["readings", str(tmp_path / name), *arguments]), *capsys.readouterr()

    return run


def test_the_docs_show_what_the_command_prints(command):
    assert command(blocks("docs/forks.md")[0]) == (0, blocks("docs/forks.md", "text")[0], "")


def test_json_is_alone_on_standard_output_and_the_main_block_does_not_run(command):
    code, out, err = command(ONE + "print('hello')\nif __name__ == '__main__': 1 / 0", "--json")
    assert (code, json.loads(out)["deciding"], err) == (0, "a", "hello\n")


def test_a_near_miss_is_shown_below_the_line(command):
    _, out, _ = command(START + "r = Forks(a=[-90, 2.996, 90]).readings(lambda a: a, threshold=3)")
    assert "+2.996  below" in out
    assert "*|" in out


def test_equal_effects_and_labels_with_control_characters(command):
    _, out, _ = command(START + r"r = Forks(a=['\x1b[2J', 'two\nlines']).readings(lambda a: 0, threshold=0)")
    assert "\x1b" not in out
    assert "two lines" in out
    assert "No fork changes the answer." in out


def test_several_readings(command):
    two = ONE + "other = Forks(b=[1]).readings(lambda b: b, threshold=0)"
    assert command(two)[1].count("readings clear the line") == 2
    assert "several readings: readings, other" in command(two, "--json")[2]
    assert json.loads(command(two, "other", "--json")[1])["forks"] == {"b": [1]}
    assert "Did you mean 'other'?" in command(two, "othre")[2]


@pytest.mark.parametrize("package", [False, True])
def test_the_file_finds_its_neighbours(command, tmp_path, package):
    (tmp_path / "own_package").mkdir()
    (tmp_path / "own_package" / "own_line.py").write_text("LINE = 4")
    if package:
        (tmp_path / "own_package" / "__init__.py").touch()
    source = f"from {'.' * package}own_line import LINE\n" + ONE.replace("=3", "=LINE")
    assert json.loads(command(source, "--json", name="own_package/mine.py")[1])["threshold"] == 4


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (START + "forks = Forks(a=[1])", "has no readings. Add a line such as"),
        (ONE.replace("a: a", "a: 1 / (a - 5)"), "line 2: ZeroDivisionError: division by zero\nIn the reading a=5."),
        (ONE.replace("a: a", "a: None"), "line 2: The effect of a=1 is None"),
        ("x = (", "SyntaxError"),
        ("import sys\nsys.exit(0)", "line 2: the file exits"),
    ],
)
def test_a_broken_file_gets_a_message_and_no_traceback(command, source, message):
    code, out, err = command(source)
    assert (code, out) == (2, "")
    assert message in err
    assert "Traceback" not in err


def test_a_file_that_is_missing_or_not_python(command, capsys):
    assert "is not a .py file" in command("a,b", name="deals.csv")[2]
    assert main(["readings", "absent.py"]) == 2
    assert "There is no file absent.py" in capsys.readouterr().err
