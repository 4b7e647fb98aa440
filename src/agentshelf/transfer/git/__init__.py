"""History to and from git repositories.

Only dulwich's plumbing is used: objects, references and the index. Its porcelain obeys the user's config and the
repository's attributes, and so could change bytes or run a program.
"""
