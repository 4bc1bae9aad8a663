"""From whatever users pass to checked batches of NumPy arrays."""
