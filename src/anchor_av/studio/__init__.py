"""The browser editor and viewer: its routes, and its scripts in `static`."""
