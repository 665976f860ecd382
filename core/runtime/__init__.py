"""Model bundles, and the LiteRT interpreters that run them."""
