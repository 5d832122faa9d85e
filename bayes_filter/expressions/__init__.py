"""Expressions: their grammar, their functions, and windows over the last steps."""
