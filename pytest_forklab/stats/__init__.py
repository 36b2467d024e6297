"""From runs to verdicts: selections, estimates, intervals and the judging of a hypothesis."""
