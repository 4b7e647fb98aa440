"""The library's unpublished part: what our own commands, server and viewer need beyond `Shelf` and `Workspace`.

Only this package reaches inside those two. It promises nothing to other programs, so it can change in any release.
"""
