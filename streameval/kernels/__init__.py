"""Compiled loops over plain arrays. They check no bounds: callers must."""
