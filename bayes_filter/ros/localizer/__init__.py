"""The `grid_localizer` node."""
