import ast
import json
import shutil
import sys

from experiments.forecast_drift import verifier
from tests.docs_examples import ROOT

from .project import STUDY

UNRELIABLE = """

def unreliable(request, rng):
    forecast, luck = noisy(request, rng), rng.random()
    if "submit_forecast" not in request.tools:
        return forecast
    if luck < {refused}:
        return dict(content=[], stop_reason="refusal")
    if luck < 0.6 and not request.tool_uses:
        forecast.deals.pop()
    return forecast


FAKES = {{"unreliable": unreliable, "planted": planted}}
"""


def assert_verified_and_every_plant_caught(project, folder, deals="deals.csv"):
    def copy(name):
        scratch = shutil.copytree(folder, project.path / "scratch" / folder.parent.name / name)
        for file in (deals, "key.json"):
            shutil.copy(project.path / STUDY / file, scratch)
        return scratch, {file: scratch / file for file in (deals, "key.json")}

    assert verifier.verify(*copy("untouched")) == []
    for number, (name, plant) in enumerate(verifier.PLANTS.items()):
        plant(*(scratch := copy(str(number))))
        assert verifier.verify(*scratch), name


def use_an_unreliable_fake(project, **how):
    with (project.path / STUDY / "fakes.py").open("a", encoding="utf-8") as file:
        file.write(UNRELIABLE.format(**how))


def test_it_imports_only_the_standard_library():
    tree = ast.parse((ROOT / STUDY / "verifier.py").read_text(encoding="utf-8"))
    modules = {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    modules |= {"." * node.level + (node.module or "") for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    assert {name.partition(".")[0] for name in modules} <= sys.stdlib_module_names - {"importlib", "runpy"}


def test_both_experiments_in_danish(project):
    assert project.run("-m", "fake", "--language=da").ret == 0
    folders = list(project.path.glob("records/*/*/"))
    assert len(folders) == 2
    for folder in folders:
        figures = json.loads((folder / "facts.json").read_text(encoding="utf-8"))["figures"]
        assert "sidste kvartal" in figures["quotes"][0]["quote"]
        assert_verified_and_every_plant_caught(project, folder, "deals_da.csv")


def test_runs_that_were_refused_sent_back_or_left_out(project):
    use_an_unreliable_fake(project, refused=0.2)
    project.run("-m", "fake", "-k", "not one_line and not slip-plain-1")
    facts = project.read("facts.json")
    assert facts["outcomes"]["refused"] > 0
    assert facts["calls"] > facts["finished"] == 11
    assert facts["figures"]["movement"]["plain"]["moved"]
    assert_verified_and_every_plant_caught(project, project.folder())


def test_a_study_in_which_every_run_was_refused(project):
    use_an_unreliable_fake(project, refused=1)
    project.run("-m", "fake", "-k", "not one_line")
    assert project.read("facts.json")["figures"]["placements"] == {"matched": 0, "of": 0, "mean": None}
    assert_verified_and_every_plant_caught(project, project.folder())
