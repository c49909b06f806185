"""A request's history in a form that is the same for every API."""
