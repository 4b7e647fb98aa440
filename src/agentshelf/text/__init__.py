"""Pure functions of text: no I/O, and no knowledge of workspaces."""
