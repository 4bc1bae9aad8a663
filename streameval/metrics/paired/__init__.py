"""Standard errors of the difference between two models, for each kind of state."""
