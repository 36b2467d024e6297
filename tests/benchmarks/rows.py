"""What is measured."""

import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import stdev

from .bench import Bench, Entrant, checked_stats, environment, middle
from .processes import ROOT, Timing, measure, stand_in

US, EARLIER, PYDANTIC, INSPECT, BY_HAND = TOOLS = ("forklab", "earlier", "pydantic-evals", "inspect-ai", "by-hand")

# These are installed here only for the tests, so no user would wait for their plugins.
_PYTEST = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest", "-p", "no:timeout"]
_HIGH_CAP = "--forklab-budget=100000"
_BY_HAND = [*_PYTEST, "quote_by_hand.py", "-p", "no:forklab", "-p", "no:syrupy"]

Race = dict[str, tuple[Entrant, Timing]]


@dataclass(frozen=True)
class Line:
    """A line of the table."""

    job: str
    tool: str
    timing: Timing | None = None
    result: str = ""


def throughput(bench: Bench) -> Iterator[Line]:
    entrants = [*_ours(bench, "quote_forklab.py"), *_peers(bench, None), Entrant(BY_HAND, _BY_HAND)]
    yield from _raced(bench, "three-call runs, no latency", 800, entrants)


def latency(bench: Bench) -> Iterator[Line]:
    entrants = [*_ours(bench, "quote_forklab.py"), *_peers(bench, bench.size(80))]
    yield from _raced(bench, "three-call runs, 1 s a call", 80, entrants, "--latency=1")


def fixtures(bench: Bench) -> Iterator[Line]:
    job = "three-call runs, 1 s a call, with an autouse fixture, `tmp_path` and `monkeypatch`"
    yield from _raced(bench, job, 80, _ours(bench, "quote_with_fixtures.py")[:1], "--latency=1")


def xdist(bench: Bench) -> Iterator[Line]:
    entrants = [*_ours(bench, "quote_forklab.py", "-n8"), Entrant(BY_HAND, [*_BY_HAND, "-n8"])]
    yield from _raced(bench, "three-call runs, 1 s a call, `-n 8`", 80, entrants, "--latency=1")


def one_call(bench: Bench) -> Iterator[Line]:
    yield from _raced(bench, "one-call runs, no latency", 2400, _ours(bench, "one_call.py", calls=1))


def experiments(bench: Bench) -> Iterator[Line]:
    entrants = [replace(each, experiments=100) for each in _ours(bench, "one_call.py", calls=1)]
    yield from _raced(bench, "one-call runs in 100 experiments, 0.5 s a call", 400, entrants, "--latency=0.5")


def replay(bench: Bench) -> Iterator[Line]:
    cached = [bench.peers, "quote_inspect_ai.py", "cache"]
    entrants = [*_ours(bench, "quote_forklab.py", mode="replay"), Entrant(INSPECT, cached, None, prepare=cached)]
    yield from _raced(bench, "three-call runs, replayed", 800, entrants)


def replay_one_call(bench: Bench) -> Iterator[Line]:
    yield from _raced(bench, "one-call runs, replayed", 2400, _ours(bench, "one_call.py", mode="replay", calls=1))


def studies(bench: Bench) -> Iterator[Line]:
    folder = bench.workplace(US)
    outputs = [f"--forklab-records={folder / 'records'}", f"--junitxml={folder / 'junit.xml'}"]
    [timing] = _alone([[*_PYTEST, "-m", "fake", *outputs]], ROOT, folder, bench.repeats)
    yield Line("`pytest -m fake`, all three studies", US, timing)


def inert(bench: Bench) -> Iterator[Line]:
    folder = bench.workplace("unrelated")
    (folder / "test_unrelated.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    commands = [_PYTEST, [*_PYTEST, "-p", "no:forklab"], [str(Path(sys.executable).with_name("forklab")), "--help"]]
    # The difference is small beside the noise, and these are quick, so they get more repeats.
    installed, without, helped = _alone(commands, folder, folder, 10 * bench.repeats)
    added = 1000 * (installed.seconds - without.seconds)
    yield Line("an unrelated test suite", "`-p no:forklab`", without)
    yield Line("an unrelated test suite", US, installed, f"{added:+.0f} ms")
    yield Line("`forklab --help`", US, helped)


def scale(bench: Bench) -> Iterator[Line]:
    for mode in ("fake", "replay"):
        for runs in (8000, 80_000):
            yield from _raced(bench, f"three-call runs, {mode}", runs, _ours(bench, "quote_forklab.py", mode=mode))


def bill(bench: Bench) -> Iterator[Line]:
    yield from _billed(bench, "caching alone", [])


def batch(bench: Bench) -> Iterator[Line]:
    yield from _billed(bench, "`--forklab-batch`", ["--forklab-batch"])


def looks(bench: Bench) -> Iterator[Line]:
    """The mean bill of studies that stop at a look, against the list price of all 80 runs."""
    folder, studies = bench.workplace(US), bench.size(100)
    with stand_in("--latency=1", "--answer=tests.benchmarks.memo_replies:answer") as server:
        command = [*_PYTEST, "memo_looks.py", "-m", "live", _HIGH_CAP, "--forklab-batch", "--forklab-fail-on=refuted"]
        measure(command, folder, environment(folder, server, guarded=True) | {"BENCHMARK_EXPERIMENTS": str(studies)})
        found = [json.loads(path.read_bytes()) for path in folder.glob("records/*/*/facts.json")]
        runs = sum(facts["finished"] for facts in found)
        stats = checked_stats(server, US, 3 * runs)
    whole = stats["list_price_usd"] / runs * 80  # Every look buys one run of each cell.
    bill, error = stats["bill_usd"] / studies, stdev(facts["cost_usd"]["total"] for facts in found) / studies**0.5
    supported = sum(entry["verdict"] == "supported" for facts in found for entry in facts["hypotheses"].values())
    job = f"simulated bill of up to 80 runs at 1.5 times the planned effect, mean of {studies} studies"
    result = (
        f"USD {bill:.3f}: {bill / whole:.1%} (standard error {error / whole:.1%}) of the list price, USD {whole:.3f}; "
        f"{runs / studies / 80:.1%} of the runs; {stats['warmings'] / studies:.1f} warmings; {supported} supported"
    )
    yield Line(job, f"{US}, `looks=4`, `--forklab-batch`", None, result)


_TIMED = (throughput, latency, fixtures, xdist, one_call, experiments, replay, replay_one_call, scale)
ROWS: dict[str, Callable[[Bench], Iterator[Line]]] = {
    row.__name__: row for row in (*_TIMED, studies, inert, bill, batch, looks)
}
WITH_PEERS = ("throughput", "latency", "xdist", "replay")


def _ours(bench: Bench, job: str, *flags: str, mode: str = "live", calls: int = 3) -> list[Entrant]:
    """This forklab, and an earlier one if it was named."""
    entrants = []
    for tool, python in [(US, sys.executable), *[(EARLIER, bench.earlier)] * bool(bench.earlier)]:
        command = [python, *_PYTEST[1:], job, _HIGH_CAP, *flags, "-m"]
        prepare = [*command, "live"] if mode == "replay" else []
        entrants.append(Entrant(tool, [*command, mode], calls_a_run=calls * (mode != "fake"), prepare=prepare))
    return entrants


def _peers(bench: Bench, concurrency: int | None) -> list[Entrant]:
    return [
        Entrant(PYDANTIC, [bench.peers, "quote_pydantic_evals.py"], concurrency),
        Entrant(INSPECT, [bench.peers, "quote_inspect_ai.py"], concurrency),
    ]


def _raced(bench: Bench, job: str, runs: int, entrants: list[Entrant], *options: str) -> Iterator[Line]:
    runs = bench.size(runs)
    with stand_in(*options) as server:
        race = bench.race(entrants, runs, server)
    for tool, (entrant, timing) in race.items():
        name = f"{tool}, {entrant.concurrency} at once" if entrant.concurrency else tool
        ratio = f"{timing.seconds / race[US][1].seconds:.2f}x our time" if tool != US and US in race else ""
        yield Line(f"{runs:,} {job}", name, timing, ratio)


def _alone(commands: list[list[str]], start_in: Path, folder: Path, repeats: int) -> list[Timing]:
    """The median of each of some commands that make no call, after an untimed first run."""
    with stand_in() as server:
        rounds = [
            [measure(command, start_in, environment(folder, server, guarded=not number)) for command in commands]
            for number in range(1 + repeats)
        ]
        checked_stats(server, US, 0)
    return [middle(timings) for timings in zip(*rounds[1:], strict=True)]


def _billed(bench: Bench, how: str, flags: list[str]) -> Iterator[Line]:
    folder = bench.workplace(US)
    # With no latency each write to the cache would be readable at once, which would flatter the bill.
    with stand_in("--latency=1", "--answer=tests.benchmarks.memo_replies:answer") as server:
        command = [*_PYTEST, "memo_forklab.py", "-m", "live", _HIGH_CAP, *flags]
        measure(command, folder, environment(folder, server, guarded=True))
        stats = checked_stats(server, US, 240)
    job = f"simulated bill of 80 runs, {stats['tokens_in']:,} tokens in and {stats['tokens_out']:,} out"
    share = stats["bill_usd"] / stats["list_price_usd"]
    result = f"USD {stats['bill_usd']:.3f}: {share:.1%} of the list price, USD {stats['list_price_usd']:.3f}"
    yield Line(job, f"{US}, {how}", None, result)
