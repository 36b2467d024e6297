from pytest_forklab.cli import main

from .stored import unpack


def test_they_verify_with_todays_verifiers_which_still_catch_their_plants(studies, capsys):
    for name, folder in unpack(studies.path).items():
        assert main(["verify", str(folder), *["--selftest"] * (name in ("coin_flip", "forecast_drift"))]) == 0, name
        printed = capsys.readouterr().out
        assert "cannot check" not in printed
        assert ("caught: one changed deal" in printed) == (name in ("coin_flip", "forecast_drift"))
