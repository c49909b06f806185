"""Long-term memories: learned, recalled and controlled by each user."""
