"""File formats: from one file to Arrow batches and back."""
