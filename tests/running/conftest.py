from support.pages import page_without_plots  # noqa: F401
