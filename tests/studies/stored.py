"""The three studies as 0.1.0 recorded them: live against the stand-in, in the planted fakes' voices, at one repeat."""

import tarfile
from pathlib import Path

EXPERIMENTS = ["coin_flip", "forecast_drift", "forecast_drift_one_line", "lesson_class"]


def unpack(project):
    """Puts the records into a project, and returns each study's folder."""
    with tarfile.open(Path(__file__).with_name("recorded_with_0.1.0.tar.xz")) as archive:
        archive.extractall(project, filter="data")
    return {name: project / "records" / name / "claude-sonnet-5-5" for name in EXPERIMENTS}
