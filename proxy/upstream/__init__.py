"""The provider behind the proxy: its address, the connection, its limits and its errors."""
