"""What every layer uses: errors, progress, JSON, and files written whole."""
