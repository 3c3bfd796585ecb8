"""The kinds of question. Each plans a scene and its evidence, and makes no pixel or sample."""
