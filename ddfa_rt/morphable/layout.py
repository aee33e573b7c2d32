"""Where each part lies in the parameters `p`."""

POSE = slice(0, 6)
IDENTITY = slice(6, 205)
EXPRESSION = slice(205, 257)
SHAPE = slice(6, 257)
PARAMETER_COUNT = 257
