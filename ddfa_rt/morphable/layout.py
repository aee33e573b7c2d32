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


def consecutive(sizes: dict[str, int]) -> dict[str, slice]:
    """Where parts of these sizes lie when they follow one another in a row."""
    return {
        name: slice(end - size, end)
        for (name, size), end in zip(sizes.items(), accumulate(sizes.values()), strict=True)
    }


COVER_GRID = 12
JAW_POINTS = 17  # The first landmarks. The rest are the brows, nose, eyes and mouth.

PART_SIZES = {
    "rotation": 4,  # A quaternion whose squared length is the scale, in pixels a millimetre.
    "translation": 2,  # The pivot, in pixels.
    "identity": 199,  # In standard deviations.
    "expression": 52,  # The blendshapes, 0..1.
    "confidence": 1,  # The chance that the parameters lie on a face.
    "landmarks": 68 * 3,  # Millimetres in the head's frame. The mesh is bent to pass through them.
    "irises": 2 * 4,  # The left eye's, then the right's: its centre in the same frame, then its radius.
    "cover": 68 + COVER_GRID**2,  # The chance that something hides each landmark, then each of `FaceModel.cover_grid`.
}
PARTS = consecutive(PART_SIZES)
FIT_SIZE = sum(PART_SIZES.values())

ROTATION, TRANSLATION = PARTS["rotation"], PARTS["translation"]
IDENTITY, EXPRESSION = PARTS["identity"], PARTS["expression"]
LANDMARKS, IRISES, COVER = (PARTS[name] for name in ("landmarks", "irises", "cover"))
POSE, SHAPE = slice(ROTATION.start, TRANSLATION.stop), slice(IDENTITY.start, EXPRESSION.stop)
CONFIDENCE: int = PARTS["confidence"].start
PARAMETER_COUNT: int = EXPRESSION.stop
CHANGE_SIZE = CONFIDENCE + 1

# Kernels take plain numbers.
FIRST_IDENTITY: int = IDENTITY.start
FIRST_EXPRESSION: int = EXPRESSION.start
FIRST_LANDMARKS: int = LANDMARKS.start
FIRST_IRISES: int = IRISES.start
FIRST_COVER: int = COVER.start
