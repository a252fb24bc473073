"""From a saved run to pages, figures and CSV. Nothing here loads a model."""
