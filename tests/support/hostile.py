"""Fragments of replies that strain the parser when repeated, and the labels to put them under."""

PIECES = [
    *["Visual Cue:", "Audio:", "Timeframe: ", "Box: ", "Quote: ", "Final Answer: ", "Answer:"],
    *["at 1s ", "we see ", "says ", "answer is ", "a dog ", "1:", "1.", "1,", "1-", "(A) ", "no "],
    *['{"a":', '{"a":1}', "[1,2,3,4]", "<think>", r"\boxed{", "|-|\n", "1", "A", "٣", "ſ", "İ"],
    *["<time>", "<box>1,", r"\text{", "so A. ", ", or "],
    *" \n-*.,:\"'“([{}]|\\#<\x00",
]
PLACES = [
    "",
    "Audio Cue:\nTimeframe: ",
    "Visual Cue:\nBox: ",
    "Audio: ",
    "Final Answer: ",
    "Quote: ",
]
