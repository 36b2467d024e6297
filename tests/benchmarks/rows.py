"""What is measured, and the target for each."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .bench import Bench, Entrant, checked_stats, environment, middle
from .processes import ROOT, Timing, measure, stand_in

US, PYDANTIC, INSPECT, BY_HAND = TOOLS = ("forklab", "pydantic-evals", "inspect-ai", "by-hand")

# hypothesis is installed here only for the tests, so no user would wait for its plugin.
_PYTEST = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest"]
_HIGH_CAP = "--forklab-budget=100000"
_FAKE = [*_PYTEST, "quote_forklab.py", "-m", "fake"]
_LIVE = [*_PYTEST, "quote_forklab.py", "-m", "live", _HIGH_CAP]
_REPLAY = Entrant(US, [*_PYTEST, "quote_forklab.py", "-m", "replay"], calls_a_run=0, prepare=_LIVE)
_BY_HAND = [*_PYTEST, "quote_by_hand.py", "-p", "no:forklab", "-p", "no:syrupy"]

Race = dict[str, tuple[Entrant, Timing]]


@dataclass(frozen=True)
class Line:
    """A line of the table. `met` is None where it has no target."""

    job: str
    tool: str
    timing: Timing | None = None
    result: str = ""
    target: str = ""
    met: bool | None = None


def throughput(bench: Bench) -> Iterator[Line]:
    runs = bench.size(800)
    with stand_in() as server:
        race = bench.race([Entrant(US, _LIVE), *_peers(bench, None), Entrant(BY_HAND, _BY_HAND)], runs, server)
    yield from _compared(f"{runs} runs, no latency", race, {PYDANTIC: 4, INSPECT: 10})


def latency(bench: Bench) -> Iterator[Line]:
    runs, floor = bench.size(80), 3
    job = f"{runs} runs, 1 s a call"
    with stand_in("--latency=1") as server:
        race = bench.race([Entrant(US, _LIVE), *_peers(bench, runs)], runs, server)
    yield from _compared(job, race, {})
    if US in race and PYDANTIC in race:
        share = (race[US][1].seconds - floor) / (race[PYDANTIC][1].seconds - floor)
        result = f"{share:.0%} of {PYDANTIC}' time above the {floor} s floor"
        yield Line(job, US, None, result, "at most 50%", share <= 0.5)


def xdist(bench: Bench) -> Iterator[Line]:
    runs = bench.size(80)
    job = f"{runs} runs, 1 s a call, `-n 8`"
    with stand_in("--latency=1") as server:
        race = bench.race([Entrant(US, [*_LIVE, "-n8"]), Entrant(BY_HAND, [*_BY_HAND, "-n8"])], runs, server)
    yield from _compared(job, race, {BY_HAND: 5})
    if US in race and BY_HAND in race:
        share = race[US][1].megabytes / race[BY_HAND][1].megabytes
        yield Line(job, US, None, f"{share:.0%} of the memory of {BY_HAND}", "at most 50%", share <= 0.5)


def replay(bench: Bench) -> Iterator[Line]:
    runs = bench.size(800)
    cached = [bench.peers, "quote_inspect_ai.py", "cache"]
    with stand_in() as server:
        race = bench.race([_REPLAY, Entrant(INSPECT, cached, None, calls_a_run=0, prepare=cached)], runs, server)
    yield from _compared(f"replay of {runs} runs", race, {INSPECT: 15})


def studies(bench: Bench) -> Iterator[Line]:
    folder = bench.workplace(US)
    outputs = [f"--forklab-records={folder / 'records'}", f"--junitxml={folder / 'junit.xml'}"]
    [timing] = _alone([[*_PYTEST, "-m", "fake", *outputs]], ROOT, folder, bench.repeats)
    yield Line("`pytest -m fake`, all three studies", US, timing, "", "under 5 s", timing.seconds < 5)


def inert(bench: Bench) -> Iterator[Line]:
    folder = bench.workplace("unrelated")
    (folder / "test_unrelated.py").write_text("def test_sum():\n    assert 1 + 1 == 2\n")
    commands = [_PYTEST, [*_PYTEST, "-p", "no:forklab"], [str(Path(sys.executable).with_name("forklab")), "--help"]]
    # The difference is small beside the noise, and these are quick, so they get more repeats.
    installed, without, helped = _alone(commands, folder, folder, 10 * bench.repeats)
    added = 1000 * (installed.seconds - without.seconds)
    yield Line("an unrelated test suite", "`-p no:forklab`", without)
    yield Line("an unrelated test suite", US, installed, f"{added:+.0f} ms", "under 20 ms added", added < 20)
    yield Line("`forklab --help`", US, helped, "", "under 0.3 s", helped.seconds < 0.3)


def scale(bench: Bench) -> Iterator[Line]:
    few, many = bench.size(8000), bench.size(80_000)
    for mode, entrant in [("fake", Entrant(US, _FAKE, calls_a_run=0)), ("replay", _REPLAY)]:
        with stand_in() as server:
            small, large = (bench.race([entrant], runs, server)[US][1] for runs in (few, many))
        growth = max(large.seconds / small.seconds, large.megabytes / small.megabytes) / (many / few)
        result = f"{large.seconds / small.seconds:.1f}x the time, {large.megabytes / small.megabytes:.1f}x the memory"
        yield Line(f"{few:,} runs, {mode}", US, small)
        target = "linear (within a fifth); under 1 GB"
        yield Line(f"{many:,} runs, {mode}", US, large, result, target, growth <= 1.2 and large.megabytes < 1000)


def bill(bench: Bench) -> Iterator[Line]:
    yield from _billed(bench, "caching alone", [], 0.80)


def batch(bench: Bench) -> Iterator[Line]:
    yield from _billed(bench, "`--forklab-batch`", ["--forklab-batch"], 0.45)


ROWS: dict[str, Callable[[Bench], Iterator[Line]]] = {
    row.__name__: row for row in (throughput, latency, xdist, replay, studies, inert, scale, bill, batch)
}
WITH_PEERS = ("throughput", "latency", "xdist", "replay")


def _peers(bench: Bench, concurrency: int | None) -> list[Entrant]:
    return [
        Entrant(PYDANTIC, [bench.peers, "quote_pydantic_evals.py"], concurrency),
        Entrant(INSPECT, [bench.peers, "quote_inspect_ai.py"], concurrency),
    ]


def _compared(job: str, race: Race, targets: dict[str, int]) -> Iterator[Line]:
    for tool, (entrant, timing) in race.items():
        name = f"{tool}, {entrant.concurrency} at once" if entrant.concurrency else tool
        if tool == US or US not in race:
            yield Line(job, name, timing)
            continue
        ratio = timing.seconds / race[US][1].seconds
        target = targets.get(tool)
        met = None if target is None else ratio >= target
        yield Line(job, name, timing, f"{ratio:.1f}x our time", f"at least {target}x" if target else "", met)


def _alone(commands: list[list[str]], start_in: Path, folder: Path, repeats: int) -> list[Timing]:
    """The median of each of some commands that make no call, after an untimed first run."""
    with stand_in() as server:
        rounds = [
            [measure(command, start_in, environment(folder, server, guarded=not number)) for command in commands]
            for number in range(1 + repeats)
        ]
        checked_stats(server, US, 0)
    return [middle(timings) for timings in zip(*rounds[1:], strict=True)]


def _billed(bench: Bench, how: str, flags: list[str], most: float) -> Iterator[Line]:
    folder = bench.workplace(US)
    # With no latency each write to the cache would be readable at once, which would flatter the bill.
    with stand_in("--latency=1", "--answer=tests.benchmarks.memo_replies:answer") as server:
        command = [*_PYTEST, "memo_forklab.py", "-m", "live", _HIGH_CAP, *flags]
        measure(command, folder, environment(folder, server, guarded=True))
        stats = checked_stats(server, US, 240)
    job = f"simulated bill of 80 runs, {stats['tokens_in']:,} tokens in and {stats['tokens_out']:,} out"
    share = stats["bill_usd"] / stats["list_price_usd"]
    result = f"USD {stats['bill_usd']:.3f}: {share:.1%} of the list price, USD {stats['list_price_usd']:.3f}"
    yield Line(job, f"{US}, {how}", None, result, f"at most {most:.0%}", share <= most)
