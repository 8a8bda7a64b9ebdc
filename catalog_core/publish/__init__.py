"""The site and the export."""
