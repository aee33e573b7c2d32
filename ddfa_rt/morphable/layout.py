"""Where each part lies in a fit, the row of floats that the cascade gives for one face. Both backends read this.

- The **parameters** are the paper's `p`: rotation, translation, identity and expression.
- A **fit** is the parameters, then the confidence, then whatever a pass after the stages reads.
- A **start** is the parameters that a run of the cascade begins from.
- A **state** is the parameters in the crop's frame, as a stage's network takes them.
- A **change** is what that network gives: Δp, then the confidence's logit.

To add an output, append it to `PART_SIZES`. The CUDA kernels then know it as FIRST_<NAME> and <NAME>_COUNT. A part is 0
in the fits of a model that has no pass to write it.
"""

from itertools import accumulate

PART_SIZES = {
    "rotation": 4,  # A quaternion whose squared length is the scale, in pixels a millimetre.
    "translation": 2,  # The pivot, in pixels.
    "identity": 199,  # In standard deviations.
    "expression": 52,  # The blendshapes, 0..1.
    "confidence": 1,  # The chance that the parameters lie on a face.
}
PARTS = {
    name: slice(end - size, end)
    for (name, size), end in zip(PART_SIZES.items(), accumulate(PART_SIZES.values()), strict=True)
}
FIT_SIZE = sum(PART_SIZES.values())

ROTATION, TRANSLATION = PARTS["rotation"], PARTS["translation"]
IDENTITY, EXPRESSION = PARTS["identity"], PARTS["expression"]
POSE, SHAPE = slice(ROTATION.start, TRANSLATION.stop), slice(IDENTITY.start, EXPRESSION.stop)
CONFIDENCE: int = PARTS["confidence"].start
PARAMETER_COUNT: int = EXPRESSION.stop
CHANGE_SIZE = CONFIDENCE + 1

# Kernels take plain numbers.
FIRST_IDENTITY: int = IDENTITY.start
FIRST_EXPRESSION: int = EXPRESSION.start
