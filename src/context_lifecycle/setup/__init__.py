"""`cl doctor`, `cl migrate`, and what `cl init` keeps safe."""
