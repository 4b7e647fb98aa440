"""Links between notes: what each one leads to, and keeping that true when files move."""
