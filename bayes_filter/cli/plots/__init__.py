"""Figures. Only these modules import a plotting library."""
