"""Finding passages by what they mean, with a sentence model that runs on this machine.

`pieces` cuts a file into the texts that `model` turns into vectors, and `vectors` keeps those. `embedder` does that
work in the background. `nearest` finds the passages that are closest to a question, and `fusion` adds words to them.
Only `model` and `nearest` need the extra `semantic`, so they are imported late.
"""
