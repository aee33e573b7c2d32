import csv

import numpy as np
import pytest
from posing import posed, written

from ddfa_rt import Frame, outputs

EYES, MOUTH = slice(36, 48), slice(48, 68)


@pytest.fixture
def acted(portrait, face):
    """Plays stretches of (frames, how the face is), at 25 frames a second."""

    def run(*stretches, output=None):
        frames = [faces for count, how in stretches for faces in [[] if how is None else [posed(face, **how)]] * count]
        return written(output or outputs.Events(), portrait, frames, fps=25)

    return run


def rounded(found):
    return [(event.kind, round(event.start_s, 2), round(event.duration_s, 2)) for event in found.events]


def test_blinks_have_lengths_and_perclos_counts_shut_time(acted):
    shut, hovering = {"eyeBlink": 0.9}, [(1, {"eyeBlink": value}) for value in (0.55, 0.45, 0.55)]
    found = acted(
        (10, {}),
        (5, shut),
        (10, {}),
        *hovering,
        (10, {}),
        (5, {"eyeBlinkLeft": 1, "eyeBlinkRight": 0.1}),
        (8, {}),
        (50, shut),
    )
    assert rounded(found) == [("blink", 0.4, 0.2), ("blink", 1.0, 0.12), ("long_closure", 2.04, 2.0)]
    person = found.people[7]
    assert (person.perclos, person.blinks_a_minute, person.mean_blink_s) == pytest.approx((0.55, 30, 0.16))
    assert str(found) == "  person 7: seen for 4.0 s, PERCLOS 55.0%, 2 blinks, 1 long closure"


def test_lids_that_stay_lowered_after_a_blink_are_no_closure(acted):
    shut, lowered = (5, {"eyeBlink": 1}), (30, {"eyeBlink": 0.4})
    assert rounded(acted((10, {}), shut, lowered, shut, lowered)) == [("blink", 0.4, 0.2), ("blink", 1.8, 0.2)]


def test_a_pause_in_the_recording_is_time_unseen(portrait, face):
    with outputs.Events() as found:
        for index in range(21):
            time_s, shut = index / 10 + 60 * (index > 10), index in (10, 11)
            found.write(Frame(portrait, time_s, index), [posed(face, eyeBlink=shut)])
    assert str(found) == "  person 7: seen for 2.0 s, PERCLOS 10.0%"


def test_nothing_counts_where_its_part_is_hidden(acted):
    shut, grin = {"eyeBlink": 1}, {"mouthSmile": 1, "jawOpen": 1, "hidden": MOUTH}
    found = acted(
        (11, {}),
        (2, shut),
        (20, shut | {"hidden": EYES}),
        (2, shut),
        (66, grin),
        (2, shut),
        (9, None),
        (2, shut),
        (6, {}),
    )
    assert found.events == []
    person = found.people[7]
    assert (person.seen_s, person.eyes_visible_s, person.mouth_visible_s) == pytest.approx((4.4, 3.6, 1.76))
    assert acted((9, shut | {"hidden": EYES})).people[7].perclos is None


def test_one_eye_is_enough_for_a_blink(acted):
    patch = {"hidden": slice(36, 42)}
    assert rounded(acted((5, patch), (3, patch | {"eyeBlinkLeft": 1}), (5, patch))) == [("blink", 0.2, 0.12)]


def test_speech_is_no_yawn_and_a_twitch_no_smile(acted):
    wide, smile = {"jawOpen": 0.8}, {"mouthSmile": 0.7}
    found = acted(*[(10, wide), (5, {})] * 5, (75, wide), (3, smile), (22, {}), (25, smile))
    assert rounded(found) == [("yawn", 3.0, 3.0), ("smile", 7.0, 1.0)]


@pytest.mark.parametrize(
    ("axis", "degrees", "hertz", "cycles", "kinds"),
    [
        (0, 10, 2, 1, ["nod"]),
        (0, 10, 2, 3, ["nod"]),
        (1, 16, 2.5, 2, ["shake"]),
        (1, 40, 1, 1, []),  # A glance aside and back.
        (0, 25, 1, 0.5, []),  # Looking down.
        (0, 30, 0.25, 2, []),  # Swaying.
        (0, 2, 3, 4, []),
    ],
)
def test_nods_and_shakes(acted, axis, degrees, hertz, cycles, kinds):
    phases = np.clip(np.arange(-25, 25 * cycles / hertz + 25) / 25 * hertz, 0, cycles)
    turns = np.outer(degrees * np.sin(np.pi * phases) ** 2, np.eye(3)[axis])
    turns += np.random.default_rng(0).normal(0, 0.15, turns.shape)
    events = acted(*((1, {"turn_deg": turn}) for turn in turns)).events
    assert [event.kind for event in events] == kinds
    for event in events:
        assert (event.start_s, event.duration_s) == pytest.approx((1, cycles / hertz), abs=0.15)


def test_each_person_has_their_own_rows_and_marks(tmp_path, portrait, face):
    frames = [[posed(face, number=0), posed(face, number=1, eyeBlink=index in (2, 5))] for index in range(6)]
    for writer, name in ((outputs.EventWriter, "a"), (outputs.PeopleWriter, "b"), (outputs.PlotWriter, "c.svg")):
        written(writer(tmp_path / name), portrait, frames, fps=10)
    assert (tmp_path / "a").read_text() == "person,kind,start_s,duration_s\n1,blink,0.2,0.1\n1,blink,0.5,0.1\n"
    people = csv.DictReader((tmp_path / "b").read_text().splitlines())
    assert [(row["blinks"], row["mean_blink_s"]) for row in people] == [("0", ""), ("2", "0.1")]
    assert (tmp_path / "c.svg").read_text(encoding="utf-8").count("blink × 2") == 1


def test_someone_who_returns_keeps_their_totals(acted):
    visits = [[(2, how), (2, how | {"eyeBlink": 1}), (2, how), (5, None)] for how in ({}, {"number": 8, "person": 7})]
    assert {person: totals.counts["blink"] for person, totals in acted(*visits[0], *visits[1]).people.items()} == {7: 2}
