"""Where a dataset's data is kept, and how it is found and safely replaced."""
