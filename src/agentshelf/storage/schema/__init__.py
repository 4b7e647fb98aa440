"""The formats that a store has had, and the way from each to the next."""
