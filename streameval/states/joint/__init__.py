"""Statistics of two models on the same rows, which tell how their results vary together."""
