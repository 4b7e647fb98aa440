"""Where files are kept: named trees in a database or in real folders, and the history of every change to them."""
