"""Exporting history to a git repository, and importing it from one.

Only dulwich's low-level parts are used: objects, references and the index. Its high-level commands obey the user's
config and the repository's attributes, and so could change a file's bytes or run a program.
"""
