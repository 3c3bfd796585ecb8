"""A report as a page, a document, a terminal table or plain numbers."""
