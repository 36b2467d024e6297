"""Replay and verify every live study under records/, each with the options that it was recorded with."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

SCRIPTS = Path(sysconfig.get_path("scripts"))


def holds(folder: Path) -> bool:
    experiment, study = folder.parts[-2:]
    options = json.loads((folder / "plan.json").read_bytes()).get("arguments", [])
    replay = ["-m", "replay", f"--forklab-experiment={experiment}", f"--forklab-study={study}", *options]
    print(f"== {folder}", flush=True)
    replayed = subprocess.run([SCRIPTS / "pytest", *replay, f"--junitxml=junit-{experiment}-{study}.xml"])
    verified = subprocess.run([SCRIPTS / "forklab", "verify", folder])
    return replayed.returncode == verified.returncode == 0


def main() -> int:
    plans = [plan for plan in sorted(Path("records").glob("*/*/plan.json")) if (plan.parent / "facts.json").exists()]
    folders = [plan.parent for plan in plans if json.loads(plan.read_bytes())["mode"] == "live"]
    failed = [folder for folder in folders if not holds(folder)]
    print(f"{len(folders) - len(failed)} of {len(folders)} recorded studies hold.")
    for folder in failed:
        print(f"Failed: {folder}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
