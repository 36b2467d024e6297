"""A writer, four isolated readers and a lead rehearse a lesson before people read it."""
