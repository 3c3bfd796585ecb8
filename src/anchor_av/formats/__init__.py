"""One reader per file format, each giving native items."""
