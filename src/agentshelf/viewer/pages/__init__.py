"""One module to a part of the viewer. Each function answers one route."""
