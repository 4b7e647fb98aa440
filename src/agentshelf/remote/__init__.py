"""The JSON API as its two ends share it, and a workspace that works through it."""
