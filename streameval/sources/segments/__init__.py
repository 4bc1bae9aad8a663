"""The search for the segments on which a model is weak."""
