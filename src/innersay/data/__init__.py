"""From the user's files to items."""
