"""Status lines and figures in Open WebUI's page, with no plugin."""
