"""The saved format. It knows trees of JSON values and arrays, and no accumulator."""
