import csv
import json

import pytest
from posing import posed, written

from ddfa_rt import outputs
from ddfa_rt.outputs.following import Follower


@pytest.fixture
def frames(face):
    """At 10 a second: person 0 leaves, returns as face 1, blinks, and is recognised in the middle of a second blink."""
    stretches = [(12, 0, 0, 0), (5, 1, 1, 0), (2, 1, 1, 1), (5, 1, 1, 0), (2, 1, 1, 1), (1, 1, 0, 1), (5, 1, 0, 0)]
    return [
        [posed(face, number=number, person=person, eyeBlink=shut, jawOpen=0.3 * number)]
        for count, number, person, shut in stretches
        for _ in range(count)
    ]


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_tables_give_one_number_and_one_rest(portrait, frames, tmp_path):
    written(outputs.CsvWriter(tmp_path / "t.csv", neutral=True, options={}), portrait, frames, fps=10)
    table, details = rows(tmp_path / "t.csv"), json.loads((tmp_path / "t.csv.json").read_text())
    assert [(int(row["frame"]), row["person"]) for row in table] == [(n + 1, "0") for n in range(32)]
    assert [float(row["jawOpen"]) for row in table] == [0] * 12 + [0.3] * 20
    assert [(person["person"], person["blinks"]) for person in details["people"]] == [(0, 2)]


def test_events_and_totals_follow_the_person(portrait, frames, tmp_path):
    found = written(outputs.Events(), portrait, frames, fps=10)
    assert str(found) == "  person 0: seen for 3.1 s, PERCLOS 16.1%, 2 blinks"
    assert [(event.person, round(event.duration_s, 2)) for event in found.events] == [(0, 0.2), (0, 0.3)]
    written(outputs.EventWriter(tmp_path / "e.csv"), portrait, frames, fps=10)
    written(outputs.PeopleWriter(tmp_path / "p.csv"), portrait, frames, fps=10)
    assert [(row["person"], row["duration_s"]) for row in rows(tmp_path / "e.csv")] == [("0", "0.2"), ("0", "0.3")]
    assert [(row["person"], row["seen_s"]) for row in rows(tmp_path / "p.csv")] == [("0", "3.1")]


@pytest.mark.parametrize("count", [15, 60])
def test_a_stranger_keeps_their_number_and_every_row(portrait, face, tmp_path, count):
    frames = [[posed(face, number=int(index >= 10))] for index in range(count)]
    written(outputs.CsvWriter(tmp_path / "t.csv"), portrait, frames, fps=10)
    assert [row["person"] for row in rows(tmp_path / "t.csv")] == ["0"] * 10 + ["1"] * (count - 10)


def test_a_pipe_gets_each_frame_at_once(portrait, frames, capsys):
    written(outputs.JsonlWriter("-"), portrait, frames, fps=10)
    people = [json.loads(line)["faces"][0]["person"] for line in capsys.readouterr().out.splitlines()]
    assert people == [0] * 12 + [1] * 14 + [0] * 6


def test_a_bystander_who_is_recognised_does_not_become_the_user(face):
    follower, user = Follower(), posed(face, number=0, scale=1.2)
    assert follower.choose([user, posed(face, number=5)], 0) is user
    recognised = posed(face, number=5, person=2)
    assert follower.choose([recognised], 0.1) is None
    assert follower.choose([user, recognised], 0.2) is user
