"""What the engine needs to know of an invocation."""

import itertools
import re
import shlex
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path

from ..providers import Provider


class Mode(StrEnum):
    """Where an invocation's answers come from. Each is also the marker that selects it."""

    FAKE = "fake"
    LIVE = "live"
    REPLAY = "replay"


class Settings:
    """The options that bear on carrying out runs. docs/reference.md describes the flag of each."""

    mode: Mode
    root: Path
    records: Path
    providers: Mapping[str, Provider]
    prices: dict[str, dict[str, float]]
    budget: float
    concurrency: int
    pilot: int
    fake: str | None
    seed: int
    rescore: bool
    batch: bool
    stop_early: bool
    all_runs: bool
    cache: bool
    moved: bool
    harmless_edits: list[str]
    arguments: list[str]
    """pytest's, as they were typed."""

    def may_stop_early(self, looks: int) -> bool:
        """Whether a design with so many `looks` may leave runs unbought."""
        return not (self.all_runs or self.pilot) and (self.stop_early or looks > 1)

    def command_to_reuse(self, study: Path, *, alone: bool) -> str:
        """This invocation's command for a new study that reuses `study`, and with `alone` for its experiment only."""
        stem = re.sub(r"-v\d+$", "", study.name)
        names = (f"{stem}-v{n}" for n in itertools.count(2))
        name = next(name for name in names if not study.with_name(name).exists())
        flags = {"--forklab-study": name, "--forklab-reuse": study.name}
        flags |= {"--forklab-experiment": study.parent.name} if alone else {}
        kept, words = list[str](), iter(self.arguments)
        for word in words:
            flag, equals, _ = word.partition("=")
            if flag in flags:
                if not equals:
                    next(words, None)
            elif kept and is_secret_option(kept[-1]) and "=" not in kept[-1] and not word.startswith("-"):
                kept.append("...")
            else:
                kept.append(f"{flag}=..." if equals and is_secret_option(flag) else word)
        return shlex.join(["pytest", *kept, *(f"{flag}={value}" for flag, value in flags.items())])


def is_secret_option(word: str) -> bool:
    """Whether a word of the command line is an option whose value may be a credential."""
    return word.startswith("--") and bool(re.search("key|token|secret|passw|auth|cred", word.partition("=")[0]))
