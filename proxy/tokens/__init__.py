"""Token counts for text and images, with no network."""
