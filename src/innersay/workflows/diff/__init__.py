"""What a fine-tune changed: `plan` reads the request, `run` asks both models, and `gate` passes or fails it."""
