"""How runs are shown and followed in a terminal."""
