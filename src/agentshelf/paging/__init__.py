"""Cutting what operations return to the size of a model's answer, for the tools and the paged methods alike."""
