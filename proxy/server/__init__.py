"""The HTTP side: routes, guards and the relay."""
