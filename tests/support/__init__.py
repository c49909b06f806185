"""A strict stand-in provider, a running proxy, and builders of histories."""
