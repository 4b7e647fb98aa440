"""The text of PDFs and notebooks: taking it out within limits, and keeping it so that this is done only once."""
