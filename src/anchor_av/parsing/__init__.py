"""Reading a model's reply: its steps, times, boxes, quotes and chosen answer."""
