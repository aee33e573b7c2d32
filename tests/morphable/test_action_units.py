import numpy as np
import pytest

from ddfa_rt import BLENDSHAPES
from ddfa_rt.morphable.action_units import action_units, intensities


def expression(**shapes):
    """A name without its side moves both."""
    return np.array(
        [shapes.get(name, shapes.get(name.removesuffix("Left").removesuffix("Right"), 0)) for name in BLENDSHAPES],
        np.float32,
    )


def present(**shapes):
    return [int(name[2:]) for name, value in action_units(expression(**shapes)).items() if value >= 1]


def test_the_units_are_openfaces_and_run_from_0_to_5():
    numbers = (1, 2, 4, 5, 6, 7, 9, 10, 12, 14, 15, 17, 20, 23, 25, 26, 45)
    assert action_units(np.zeros(52)) == {f"AU{number:02}": 0 for number in numbers}
    assert list(action_units(np.ones(52)).values()) == pytest.approx([5] * 17)


@pytest.mark.parametrize(
    ("shapes", "units"),
    [
        ({"mouthSmile": 0.8, "cheekSquint": 0.5}, [6, 12]),
        ({"browInnerUp": 0.7, "browOuterUp": 0.7, "eyeWide": 0.5, "jawOpen": 0.4}, [1, 2, 5, 25, 26]),
        ({"browInnerUp": 0.6, "browDown": 0.4, "mouthFrown": 0.5, "mouthShrugLower": 0.5}, [1, 4, 15, 17]),
        ({"browDown": 0.8, "eyeSquint": 0.6, "mouthPress": 0.6}, [4, 7, 23]),
        ({"noseSneer": 0.7, "mouthUpperUp": 0.6}, [9, 10, 25]),
        ({"mouthDimpleLeft": 0.3, "mouthStretchRight": 0.3}, [14, 20]),
        ({"jawOpen": 0.4, "mouthClose": 0.4}, [26]),
        ({"eyeBlink": 0.4, "eyeLookDown": 1}, []),
        ({"eyeBlink": 0.6}, [45]),
    ],
)
def test_expressions_get_their_facs_codes(shapes, units):
    assert present(**shapes) == units


def test_many_faces_at_once():
    many = np.random.default_rng(0).random((3, 52))
    assert intensities(many)[1, :17] == pytest.approx(list(action_units(many[1]).values()))
