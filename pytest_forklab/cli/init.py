"""Write a small commented experiment or a regression gate, or copy one of the three studies with what it needs.

No file is ever overwritten, and a project's own pytest settings stay as they are.

  forklab init                        test_refunds.py, to edit into your own question
  forklab init --example gate         test_gate.py with its prompt, its cases and a pull-request workflow
  forklab init --example coin_flip    experiments/coin_flip/ with its skill and snapshots
  forklab init --skill PATH           a test of that skill's evals/evals.json in Claude Code

Each passes `pytest PATH -m fake` at once, with no key and at no cost.
"""

import argparse
import re
import shlex
from pathlib import Path

from ..errors import ForklabError, printable, unknown

SKILL_OF = {"coin_flip": "fork-first", "forecast_drift": "forecast-fork-first", "lesson_class": "test-class"}
FIRST = "test_refunds.py"
GATE = ("test_gate.py", "prompt.txt", "tickets.jsonl", ".github/workflows/gate.yml")

# pytest's settings files, and the text without which it passes one over.
_SETTINGS = {
    "pytest.toml": "",
    ".pytest.toml": "",
    "pytest.ini": "",
    ".pytest.ini": "",
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}
_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds the studies in a hidden folder, which pytest does not collect. A checkout holds them beside the package.
_EXAMPLES = _PACKAGE / ".examples" if (_PACKAGE / ".examples").is_dir() else _PACKAGE.parent


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), help="where to write (default: here)")
    parser.add_argument("--example", metavar="NAME", help=f"gate, or a study: {', '.join(SKILL_OF)}")
    parser.add_argument("--skill", metavar="PATH", type=Path, help="test the skill in this folder on its own evals")


def run(args: argparse.Namespace) -> int:
    folder: Path = args.folder
    settings = settings_file(folder.resolve())
    notes: list[str] = []
    if args.skill and args.example:
        raise ForklabError("Give --skill or --example, not both.")
    if args.skill:
        from .init_skill import skill_test

        test = skill_test(args.skill, folder)
        target, notes = test.target, test.notes
        files = {target: test.source} | ({"pytest.ini": test.settings} if test.settings and not settings else {})
    elif args.example is None:
        target = FIRST
        files = {FIRST: _template(FIRST)} | ({} if settings else {"conftest.py": _template("conftest.py")})
    elif args.example == "gate":
        target = GATE[0]
        files = {path: _template(f"gate/{Path(path).name}") for path in GATE}
    else:
        name = args.example.replace("-", "_")
        if name not in SKILL_OF:
            raise unknown("example", args.example, ["gate", *SKILL_OF])
        target = f"experiments/{name}"
        # Pointing syrupy at snapshots/ would hide the snapshots that a project already has.
        conftest = folder / "conftest.py"
        central = b"snapshot_dirname" in conftest.read_bytes() if conftest.is_file() else not settings
        files = _example(name, central) | _studies_conftest(folder, central)
    if not settings:
        files.setdefault("pytest.ini", _template("pytest.ini"))

    kept = _write(folder, files)
    for entry in dict.fromkeys(_entry(path) for path in files if path not in kept):
        print(f"wrote  {entry}")
    for entry in dict.fromkeys(map(_entry, kept)):
        print(f"kept   {entry}, which was there")
    if settings:
        print(f"kept   the pytest settings in {printable(str(settings))}")
        if b"junitxml" not in settings.read_bytes().replace(b"junit-xml", b"junitxml"):
            print("       For a junit file on every run, add --junitxml=junit.xml to their addopts.")
    for note in notes:
        print(f"note   {printable(note)}")
    if "experiments/conftest.py" in files:
        print("note   To use the studies' options, such as --language, name a path in experiments/ as below.")

    print("\nNext:")
    if folder != Path():
        print(f"  cd {printable(shlex.quote(str(folder)))}")
    steps = {
        f"pytest {target} -m fake": "free: a fake stands in for the model",
        f"forklab plan {target}": "the cost and power of the real study",
        f"pytest {target} -m live": "spends, with your ANTHROPIC_API_KEY, USD 10 at most",
    }
    if args.example == "gate":
        steps = {
            f"pytest {target} -m live --forklab-study=main": "records the baseline, for USD 10 at most",
            f"pytest {target} -m live --forklab-study=new --forklab-baseline=main --forklab-fail-on=refuted": (
                "after an edit to prompt.txt"
            ),
        }
    for command, purpose in steps.items():
        print(f"  {command:{min(max(map(len, steps)), 50)}}  # {purpose}")
    return 0


def _template(name: str) -> bytes:
    return (_PACKAGE / "cli" / "templates" / f"{name}.txt").read_bytes()


def settings_file(folder: Path) -> Path | None:
    """The file from which pytest, started in `folder`, takes its settings."""
    paths = (place / name for place in (folder, *folder.parents) for name in _SETTINGS)
    return next((path for path in paths if path.is_file() and _SETTINGS[path.name].encode() in path.read_bytes()), None)


def _example(name: str, central: bool) -> dict[str, bytes]:
    """A study's files. Its snapshots go to snapshots/ if `central`, and else to syrupy's usual place."""
    study = _EXAMPLES / "experiments" / name
    if not study.is_dir():
        raise ForklabError(f"This installation lacks the example {name}. Install pytest-forklab again.")
    paths = [*study.parent.glob("*.*"), *study.rglob("*"), *(_EXAMPLES / "skills" / SKILL_OF[name]).rglob("*")]
    sources = {path.relative_to(_EXAMPLES).as_posix(): path for path in sorted(paths)}
    for pinned in (f"{module.stem}.ambr" for module in study.glob("test_*.py")):
        place = "snapshots" if central else f"experiments/{name}/__snapshots__"
        sources[f"{place}/{pinned}"] = _EXAMPLES / "snapshots" / pinned
    return {to: path.read_bytes() for to, path in sources.items() if path.is_file() and "/__pycache__/" not in to}


def _studies_conftest(folder: Path, central: bool) -> dict[str, bytes]:
    """The studies' options and fixtures, one folder down if the project has a conftest.py of its own."""
    text = (_EXAMPLES / "conftest.py").read_bytes()
    if not central:
        text = re.sub(rb"(?m)^( +#.*\n)* +config.option.snapshot_dirname = .*\n", b"", text)
    places = [folder / "conftest.py", folder / "experiments" / "conftest.py"]
    if any(place.is_file() and b"experiments/*/options.py" in place.read_bytes() for place in places):
        return {}
    if not places[0].exists():
        return {"conftest.py": text}
    if not places[1].exists():
        return {
            "experiments/conftest.py": text.replace(
                b"ROOT = Path(__file__).parent", b"ROOT = Path(__file__).parents[1]"
            )
        }
    raise ForklabError(
        f"The studies need a conftest.py, and both {places[0]} and {places[1]} are taken. "
        "Name an empty folder: forklab init FOLDER --example NAME"
    )


def _write(folder: Path, files: dict[str, bytes]) -> list[str]:
    """Writes what is not there, and returns the rest."""
    kept = []
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("xb") as file:
                file.write(content)
        except FileExistsError:
            kept.append(name)
    return kept


def _entry(path: str) -> str:
    parts = path.split("/")
    return path if len(parts) <= 2 or path in GATE else f"files in {parts[0]}/{parts[1]}/"
