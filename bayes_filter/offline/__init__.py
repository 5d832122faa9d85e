"""Recordings: bags and tables -> readings in steps, and what a model makes of them."""
