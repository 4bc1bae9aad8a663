"""The states of many groups, with sums and small tables in arrays."""
