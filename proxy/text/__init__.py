"""Pure functions over text: search terms, passages, cues and code names. Spans are (start, end) character offsets."""
