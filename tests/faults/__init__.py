"""The fault run: clients work on shared files while things break, and a checker then looks for what was lost.

Start with `run.py`. docs/internals/guarantees.md says what a run shows, and `scripts/faults` makes one.
"""
