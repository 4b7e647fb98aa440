"""The current files of a tree, whether it is kept in the store or is a real folder."""
