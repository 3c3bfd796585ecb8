"""The visually grounded chain of thought: its prompt, its text and its parser."""
