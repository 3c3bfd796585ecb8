"""Google's Gemini Developer API."""
