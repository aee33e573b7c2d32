import numpy as np
from posing import posed

import ddfa_rt

BLACK = np.zeros((320, 320, 3), np.uint8)


def drawn(face, style):
    """The x and y of each pixel."""
    return np.argwhere(ddfa_rt.draw(BLACK, [face], style=style).any(-1))[:, ::-1]


def test_the_number_shows_by_default_even_at_the_images_edge(face):
    same_colour = [ddfa_rt.draw(BLACK, [posed(face, number=number)]) for number in (1, 7)]
    assert (same_colour[0] != same_colour[1]).any()
    assert len(drawn(posed(face, shift=(-150, -150)), "number")) == len(drawn(posed(face), "number")) > 200


def test_gaze_is_drawn_the_way_that_the_eyes_look_and_only_where_they_show(face):
    to_own_left = {"eyeLookOutLeft": 1, "eyeLookInRight": 1}
    ahead = drawn(posed(face), "gaze").mean(0)
    assert (drawn(posed(face, **to_own_left), "gaze").mean(0) - ahead)[0] > 8
    assert (drawn(posed(face, eyeLookDown=1), "gaze").mean(0) - ahead)[1] > 5
    assert len(drawn(posed(face, hidden=slice(36, 48), **to_own_left), "gaze")) == 0
