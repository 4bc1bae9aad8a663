"""Formulas over states."""
