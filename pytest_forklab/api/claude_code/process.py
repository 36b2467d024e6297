"""Runs the Claude Code that claude-agent-sdk bundles.

The SDK's own `query` is not used: it passes on the whole environment, keys included, and is slow to import.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from ...calls.stop import Stop
from ...errors import ForklabError
from ...providers.neutral import Json
from .home import HOME_VARIABLE, environment, install, options
from .task import Task


def bundled_binary() -> Path | None:
    """The program inside claude-agent-sdk. One on the search path is never used: it updates itself."""
    package = find_spec("claude_agent_sdk")
    if not (package and package.origin):
        return None
    binary = Path(package.origin).parent / "_bundled" / ("claude.exe" if os.name == "nt" else "claude")
    return binary if binary.is_file() else None


def installed_version() -> str | None:
    binary = bundled_binary()
    return binary.with_name("claude.version").read_text().split()[0] if binary else None


def run(
    task: Task, workspace: Path, home: Path, endpoint: Mapping[str, str], timeout: float, read: Callable[[Json], None]
) -> None:
    """Carry out the task and pass each event to `read`. Afterwards neither the home nor any process is left."""
    binary = bundled_binary()
    if binary is None:
        raise ForklabError("A live run of claude_code needs Claude Code: pip install 'pytest-forklab[claude-code]'")
    home.mkdir(mode=0o700)
    with _cleaned_up(home):
        install(task, home)
        (home / "prompt").write_text(task.prompt, encoding="utf-8", errors="replace")
        with (home / "prompt").open("rb") as prompt, (home / "stderr").open("wb") as stderr:
            process = subprocess.Popen(
                [binary, *options(task, workspace, home)],
                cwd=workspace,
                env=environment(task, workspace, home, endpoint),
                stdin=prompt,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,
            )
        may_have_children = bool(task.tools or task.plugins)
        ended = _follow(process, home, timeout, read, may_have_children=may_have_children)
        if not ended:
            said = (home / "stderr").read_text("utf-8", errors="replace").strip()[-500:]
            raise Stop(f"Claude Code ended with code {process.returncode} and no result. {said}", "crash")


def _follow(
    process: subprocess.Popen[bytes],
    home: Path,
    timeout: float,
    read: Callable[[Json], None],
    *,
    may_have_children: bool,
) -> bool:
    """Read the events until the process ends. Returns whether a result was among them."""
    timed_out, has_result = threading.Event(), False

    def end() -> None:
        from .cleanup import end_processes

        end_processes(HOME_VARIABLE, str(home))

    def give_up() -> None:
        timed_out.set()
        end()

    timer = threading.Timer(timeout, give_up)
    timer.start()
    with process:
        try:
            for line in process.stdout or ():
                if event := _event(line):
                    has_result |= event.get("type") == "result"
                    read(event)
            process.wait()
        finally:
            timer.cancel()
            # Looking through the machine's processes takes as long as a short run.
            if may_have_children or not has_result or process.returncode is None:
                end()
    if timed_out.is_set():
        raise Stop(f"Claude Code took more than {timeout:g} s, and was ended. Raise timeout=.", "timeout")
    return has_result


def _event(line: bytes) -> Json | None:
    with suppress(ValueError):  # The last line of a process that was killed may be cut off.
        return dict(json.loads(line)) if line.startswith(b"{") else None
    return None


@contextmanager
def _cleaned_up(home: Path) -> Iterator[None]:
    """Remove the home at the end. If this process is killed first, its pipe closes and a waiting shell cleans up."""
    script = [sys.executable, "-P", str(Path(__file__).with_name("cleanup.py")), HOME_VARIABLE, str(home)]
    watcher = None
    if os.name == "posix":
        watcher = subprocess.Popen(
            ["/bin/sh", "-c", 'read -r line; exec "$@"', "sh", *script],
            env={"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    try:
        yield
    finally:
        shutil.rmtree(home, ignore_errors=True)
        if watcher:
            with watcher:
                watcher.kill()
