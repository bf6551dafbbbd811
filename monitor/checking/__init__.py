"""Whether a model's config reads its source as the user means it to."""
