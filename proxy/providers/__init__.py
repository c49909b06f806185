"""The upstreams, and which of them a request goes to."""
