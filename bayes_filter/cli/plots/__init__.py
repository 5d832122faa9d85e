"""Figures. Only these modules import a plotting library, and each only the one that it uses."""
