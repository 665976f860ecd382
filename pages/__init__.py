"""The dashboard: one module a page, each with `render()`."""
