"""Runs of Claude Code, each one call, with and without a plugin: forklab beside `claude plugin eval -j 8`.

    python -m tests.benchmarks.claude_code

Both start the binary inside claude-agent-sdk, with a scratch home and a dummy key, against the stand-in. Both grade
with a pattern, so neither calls a judge. Where it is allowed, run this in a network namespace that has only loopback.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from pytest_forklab.api.claude_code.process import bundled_binary

from .bench import checked_stats, middle
from .processes import Timing, measure, stand_in

REPEATS = 3
TEST = """\
from pathlib import Path

from pytest_forklab import Design, Experiment

PLUGIN = Path(__file__).parent / "plugin"
design = Design(case=range({cases}), plugins={{"with": [PLUGIN], "without": []}}, repeats={repeats})
reports = Experiment("reports", design)


@reports.trial
def test_report(case, plugins, claude_code, recorder):
    recorder.measure(done="Done" in claude_code(f"Write report {{case}}.", plugins=plugins).text)


@reports.hypothesis
def test_it_gets_done(runs):
    assert runs.rate("done") > 0.5
"""


def done(body):
    return {"content": [{"type": "text", "text": "Done."}]}


def write_job(folder: Path, cases: int) -> None:
    files = {
        "pytest.ini": "",
        "test_reports.py": TEST.format(cases=cases, repeats=REPEATS),
        "plugin/.claude-plugin/plugin.json": '{"name": "reports"}',
        "plugin/skills/report/SKILL.md": "---\nname: report\ndescription: Use for reports.\n---\nBe brief.\n",
    }
    for case in range(cases):
        files[f"plugin/evals/{case}/prompt.md"] = f"---\nallowed_tools: [Read, Skill]\n---\nWrite report {case}.\n"
        files[f"plugin/evals/{case}/graders/done.md"] = "---\ntype: regex\npattern: Done\n---\n"
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=8, help="each is run 3 times with the plugin and 3 without")
    parser.add_argument("--latency", type=float, default=3.0, metavar="SECONDS")
    parser.add_argument("--repeats", type=int, default=3, help="of the whole measurement")
    options = parser.parse_args()
    binary = bundled_binary() or sys.exit("Install the extra first: pip install '.[claude-code]'")
    runs = 2 * REPEATS * options.cases
    pytest = [sys.executable, "-m", "pytest", "-q", "-m"]
    peer = [str(binary), "plugin", "eval", "plugin", "-j", "8", "--model", "claude-sonnet-5-5"]
    commands = {
        "claude plugin eval -j 8": ([*peer, "--runs", str(REPEATS), "--trust-plugin", "--no-publish"], runs),
        "pytest -m live": ([*pytest, "live"], runs),
        "pytest -m replay": ([*pytest, "replay"], 0),
    }
    timings: dict[str, list[Timing]] = {name: [] for name in commands}
    answer = ("--latency", str(options.latency), "--answer", "tests.benchmarks.claude_code:done")
    with tempfile.TemporaryDirectory() as scratch, stand_in(*answer) as server:
        folder = Path(scratch)
        write_job(folder, options.cases)
        (folder / "home").mkdir()
        environment = {
            "PATH": os.defpath,
            "HOME": str(folder / "home"),
            "ANTHROPIC_BASE_URL": server.url,
            "ANTHROPIC_AUTH_TOKEN": server.key,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        measure([*pytest, "fake"], folder, environment)  # Untimed, to compile the bytecode.
        for _ in range(options.repeats):
            shutil.rmtree(folder / "records")
            for name, (command, calls) in commands.items():
                timings[name].append(measure(command, folder, environment))
                checked_stats(server, name, calls)
    print(f"{runs} runs of one {options.latency:g} s call, median of {options.repeats}")
    for name, timing in zip(timings, map(middle, timings.values()), strict=True):
        print(
            f"{name:25} {timing.seconds:6.2f} s {timing.megabytes:7.0f} MB, with shared pages counted in each process"
        )


if __name__ == "__main__":
    main()
