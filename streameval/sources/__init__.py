"""Evaluating rows wherever they lie: in files, in frames, or on a cluster."""
