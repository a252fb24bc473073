"""`innersay scan`: transcripts ranked by a finished run's probe."""
