"""A study's files as plain JSON, and the findings about them."""

from __future__ import annotations

import hashlib
import json
import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

Json = dict[str, Any]
RunKey = tuple[str, int]

ANSWERED = ("ok", "refused", "truncated", "no_submission")
COST_SLACK = 1e-8  # Costs are written with eight decimals or more.


class Unreadable(Exception):
    """A file is missing or damaged, so that what rests on it cannot be checked."""


class FirstDifference(Exception):
    """Ends the checks where one difference is enough."""


@dataclass(slots=True)
class Findings:
    """What differs, and what could not be checked. `readable` says that there is a plan and facts to go on with."""

    differences: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    readable: bool = False
    first_only: bool = False

    def differ(self, text: str) -> None:
        self.differences.append(text)
        if self.first_only:
            raise FirstDifference

    def compare(self, what: str, stated: object, found: object, slack: float = 0.0) -> None:
        if not same(stated, found, slack):
            self.differ(f"{what} is {stated!r}, but the records give {found!r}.")


class Folder:
    """One study. `origin` is where it was copied from, and `sealed` has the copy's own sealed files."""

    def __init__(self, path: Path, origin: Folder | None = None, sealed: dict[str, Path] | None = None) -> None:
        self.path = path
        self.home: Path = origin.home if origin else path.resolve()
        self._sealed = sealed
        self._others: dict[str, Folder] = origin._others if origin else {}

    @cached_property
    def plan(self) -> Json:
        return self._read("plan.json")

    @cached_property
    def facts(self) -> Json:
        return self._read("facts.json")

    @cached_property
    def sealed(self) -> dict[str, Path]:
        """Where each sealed file should be, by its path in the plan."""
        return self._sealed or {name: self.from_root(name) for name in self.plan["seal"]}

    @cached_property
    def slots(self) -> dict[RunKey, Json]:
        """The cell of each planned run."""
        arms = self.facts["design"]["cells"]
        if sum(arm["repeats"] for arm in arms) > 1_000_000:
            raise Unreadable("The design in facts.json has over 1,000,000 runs, which no study has.")
        return {run_key(arm["cell"], repeat): arm["cell"] for arm in arms for repeat in range(arm["repeats"])}

    @cached_property
    def runs(self) -> dict[RunKey, Json]:
        """The runs of the current design."""
        runs: dict[RunKey, Json] = {}
        if (path := self.path / "runs.jsonl").exists():
            with path.open("rb") as lines:
                for number, line in enumerate(lines, 1):
                    try:
                        run = json.loads(line)
                        key = run_key(run["cell"], run["repeat"])
                        if runs.setdefault(key, run) is not run:
                            raise Unreadable(f"runs.jsonl holds {run_name(key)} twice.")
                    except (ValueError, LookupError, TypeError, AttributeError):
                        if line.strip():
                            raise Unreadable(f"Line {number} of runs.jsonl is damaged.") from None
        return {key: run for key, run in runs.items() if key in self.slots}

    def of(self, experiment: str) -> Folder | None:
        """The study of an experiment that a hypothesis reads: this one, or the one that facts.json names."""
        if experiment == self.plan["experiment"]:
            return self
        read = (stated.get("read", {}).get(experiment) for stated in self.facts["hypotheses"].values())
        name = next((other["study"] for other in read if other), self.home.name)
        other = self._others.setdefault(experiment, Folder(self.home.parent.parent / experiment / name))
        return other if (other.path / "facts.json").is_file() else None

    def source(self, spec: Json) -> Folder | None:
        """The study that one side of a claim reads."""
        if not spec.get("baseline"):
            return self.of(spec["experiment"])
        pin = self.facts["baseline"]
        other = self._others.setdefault("@baseline", Folder(self.home.parent / pin["study"]))
        if not (other.path / "facts.json").is_file():
            return None
        other.facts["design"] = pin["design"]  # Cells and repeats that it has gained since are not read.
        return other

    @cached_property
    def labels(self) -> dict[tuple[str, RunKey], bool | None]:
        """The latest label for each measure and run."""
        path = self.home / "labels.jsonl"
        lines = map(json.loads, filter(bytes.strip, path.read_bytes().splitlines() if path.exists() else []))
        return {(line["measure"], run_key(line["cell"], line["repeat"])): line["label"] for line in lines}

    def declares_change(self, sealed: str) -> bool:
        """Whether a reason for post-hoc names the sealed file, or ends a long list of them with "and 3 more"."""
        reasons = [reason for reason in self.facts["post_hoc"] if "sealed" in reason]
        return any(sealed in reason or reason.endswith(" more") for reason in reasons)

    def from_root(self, name: str) -> Path:
        return (self.home / str(self.plan["root"]) / name).resolve()

    def _read(self, name: str) -> Json:
        try:
            value: Json = json.loads((self.path / name).read_bytes())
            version = value["format"]
        except FileNotFoundError:
            raise Unreadable(f"There is no {name}.") from None
        except (ValueError, LookupError, TypeError) as error:
            raise Unreadable(f"{name} is damaged: {error}.") from None
        if version not in (1, 2):
            raise Unreadable(f"{name} has format {version!r}, and this release reads up to 2. Upgrade pytest-forklab.")
        return value


def run_key(cell: Json, repeat: int) -> RunKey:
    return json.dumps({name: label for name, label in cell.items() if label is not None}, sort_keys=True), repeat


def run_name(key: RunKey) -> str:
    return f"the run {key[0]} repeat {key[1]}"


def digest(path: Path) -> tuple[str, int]:
    """A file's SHA-256 with each CRLF read as LF, and its lines. A file that is not there is empty."""
    sha, count = hashlib.sha256(), 0
    if path.is_file():
        with path.open("rb") as lines:
            for line in lines:
                sha.update(line.replace(b"\r\n", b"\n"))
                count += 1
    return sha.hexdigest(), count


def same(a: object, b: object, slack: float) -> bool:
    """Equal, up to the order in which floats were added and a `slack` for rounding."""
    if isinstance(a, int | float) and isinstance(b, int | float) and float in (type(a), type(b)):
        return math.isclose(a, b, rel_tol=1e-9, abs_tol=slack)
    return a == b
