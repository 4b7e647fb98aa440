"""What a model sees: each tool with its arguments, and the text of its answer."""
