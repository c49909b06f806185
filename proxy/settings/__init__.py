"""Every setting with its default, and how they are read. `config.example.toml` explains each."""
