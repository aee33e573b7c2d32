"""Decide which observation continues which track. Nothing here changes either."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from ddfa_rt.fitting.places import FACE_SIZE_MM, merit, same_face, share_eyes
from ddfa_rt.tracking.people import People
from ddfa_rt.tracking.track import Observation, Track

REACH, REACH_PER_S = 1.5, 2.0  # How many face sizes away a lost face may turn up, unless it is plainly the same.
PLAINLY_THE_SAME = 0.72  # One face, some time apart, is more similar than this, and two people are less.
# What a match is worth before its similarity and distance count. One good match must outweigh two poor ones.
MATCH_WORTH, LEAST_WORTH = 1.0, 1e-3


def match(
    tracks: Sequence[Track], observations: Sequence[Observation], people: People | None = None
) -> tuple[dict[int, Track], set[Track]]:
    """The lost track that each observation continues, by its number; and the tracks that one of them could not be."""
    worths, ruled_out = {}, set()
    for row, observation in enumerate(observations):
        for column, track in enumerate(tracks):
            if not track.could_be(observation, people):
                ruled_out.add(track)
                continue
            distance, similarity = track.distance(observation), track.similarity(observation)
            away_s = observation.time_s - track.last.time_s
            if distance < REACH + REACH_PER_S * away_s or similarity > PLAINLY_THE_SAME:
                worths[row, column] = max(MATCH_WORTH + 3 * similarity - math.log1p(distance), LEAST_WORTH)
    return {row: tracks[column] for row, column in best_assignment(worths)}, ruled_out


def best_assignment(worths: Mapping[tuple[int, int], float]) -> list[tuple[int, int]]:
    """The pairs, with no row or column twice, whose positive worths have the largest sum."""
    rows, columns = [row for row, _ in worths], [column for _, column in worths]
    if len(set(rows)) == len(set(columns)) == len(worths):
        return list(worths)
    import lap  # Only here, so that no first face waits for it.

    costs = np.zeros((max(rows + columns) + 1,) * 2)
    costs[rows, columns] = np.negative(list(worths.values()))
    chosen, _ = lap.lapjv(costs, return_cost=False)
    return [pair for pair in enumerate(chosen.tolist()) if pair in worths]


def one_track_a_face(matches: Mapping[Track, Observation]) -> dict[Track, Observation]:
    """Where two tracks have met on one face, the one whose face it looks like keeps it."""

    def claim(track: Track) -> float:
        return track.similarity(matches[track]) - 0.1 * track.lost

    losers = set()
    for (earlier, here), (later, there) in combinations(matches.items(), 2):
        if not same_face(here.place, there.place, FACE_SIZE_MM):
            continue
        if same_face(here.place, there.place):
            losers.add(later if claim(later) <= claim(earlier) else earlier)
        elif share_eyes(here.fit, there.fit):
            losers.add(later if merit(there.fit) <= merit(here.fit) else earlier)
    return {track: observation for track, observation in matches.items() if track not in losers}
