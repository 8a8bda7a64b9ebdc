"""From a location to Arrow batches and back."""
