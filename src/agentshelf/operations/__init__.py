"""The rules of each tool, written once above every kind of tree."""
