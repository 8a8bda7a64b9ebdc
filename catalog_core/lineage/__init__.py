"""What feeds what, by dataset and by column."""
