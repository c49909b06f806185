"""One client request on its way through the proxy, as every feature sees it."""
