"""Any accumulator as named numbers: one walk, and the names, text and tables of what it finds."""
