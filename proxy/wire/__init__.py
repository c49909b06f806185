"""Chat Completions and Responses bodies: read into a conversation, and written back to a layout."""
