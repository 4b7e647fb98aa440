"""Finding text in files' bytes. Nothing here knows of trees or policy."""
