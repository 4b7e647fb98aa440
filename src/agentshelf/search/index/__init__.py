"""The search index. All in it is derived from files, and may be thrown away at any moment.

It has two parts, which advance separately: `trigrams` rule files out for a search, and `words` serve recall.
`interface` says what an index does, `sqlite` and `postgres` do it, and `indexer` keeps it up to date.
"""
