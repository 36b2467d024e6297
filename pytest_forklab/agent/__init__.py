"""What a trial talks to: the tool loop, the bound SDK clients and the fakes."""
