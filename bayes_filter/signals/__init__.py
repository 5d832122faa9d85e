"""Messages -> numbers."""
