"""The recipe's settings for labelling photos."""

from dataclasses import dataclass, field

FORBIDDEN = 1e6


@dataclass(frozen=True)
class TeacherSettings:
    longest_side: int = 720  # Larger photos are shrunk, for every step.
    rolls_deg: tuple[float, ...] = (0, 9)  # Each gives the teacher another crop, and so another draw of its noise.
    # The teacher's detector misses tight crops unless they are padded, and small faces if they are.
    paddings: tuple[float, ...] = (0.3, 0.0)
    least_confidence: float = 0.4
    least_confidence_in_part: float = 0.6  # For a face in a quarter of a scene.


@dataclass(frozen=True)
class FitSettings:
    # The teacher's errors are shared between neighbouring points, so these are wider than any one point's error.
    skin_deviation_mm: float = 1.9
    contour_deviation_mm: float = 0.7
    iris_deviation_mm: float = 0.3
    depth_deviation_mm: float = 6.0
    hidden_weight: float = 0.5
    expression_deviation: float = 0.5
    # What a unit of an action must explain to be used. Where two could, the one that people mean is the cheaper.
    usual_cost: float = 28
    costs: dict[str, float] = field(
        default_factory=lambda: {
            **{"eyeLook": 6, "eyeWide": 8, "eyeSquint": 12, "brow": 15, "noseSneer": 12, "cheekSquint": 10},
            **{"jawOpen": 40, "mouthSmile": 6, "mouthLowerDown": 5, "mouthUpperUp": 8},
            **{"mouthFrown": 14, "mouthFunnel": 14},
            # The teacher cannot show these.
            **dict.fromkeys(("tongueOut", "jawForward", "cheekPuff", "mouthClose"), FORBIDDEN),
        }
    )
    opposites_cost: float = 150  # Of doing two opposite actions at once.
    yoke_cost: float = 1500  # Of the eyes looking different ways.
    # The teacher leaves a shut eye this far open, as a share of its width; an ordinary open eye is at least the second.
    shut_eye: float = 0.105
    open_eye: float = 0.245
    blink_per_look_down: float = 2.3
    barely_closed: float = 0.15
    clearance_mm: float = 3.0  # Skin points this near a lid or the lips' seam could land on the wrong side of it.
    fewest_to_calibrate: int = 100
    most_to_calibrate: int = 10_000  # Photos, spread evenly over the folder, among which resting faces are sought.
    resting_faces: int = 150


@dataclass(frozen=True)
class CorpusSettings:
    teacher_yaw_limit_deg: float = 38
    teacher_doubt_limit_mm: float = 3.2
    held_back_one_in: int = 60
    shoulders_mm: float = 250  # A photo wider than this shows more than a head.
    # A photo is picked more often for its pitch, open jaw and shut eyes, up to this many times.
    most_weight: float = 4
    rare_pitch_deg: float = 20
    open_jaw_weight: float = 3
    blink_weight: float = 2.5


@dataclass(frozen=True)
class RestSettings:
    """What counts as a face at rest."""

    # Of the teacher's blendshapes. It reads narrow eyes as half shut, low brows as lowered and full lips as puckered.
    most_read: dict[str, float] = field(
        default_factory=lambda: {
            **{"browDown": 0.42, "browInnerUp": 0.6, "browOuterUp": 0.65, "eyeBlink": 0.45, "eyeWide": 0.15},
            **{"mouthSmile": 0.2, "jawOpen": 0.1, "mouthPucker": 0.75, "mouthFrown": 0.1, "mouthShrugLower": 0.4},
            **{"mouthPress": 0.27, "mouthRollLower": 0.2, "mouthRollUpper": 0.2, "mouthUpperUp": 0.03},
            **{"mouthLeft": 0.1, "mouthRight": 0.1},
        }
    )
    least_lid_gap_mm: float = 4.3
    most_lip_gap_mm: float = 2.3
    most_doubt_mm: float = 2.6


@dataclass(frozen=True)
class LandmarkerSettings:
    paddings: tuple[float, ...] = TeacherSettings.paddings
    least_confidence: float = 0.3
    least_stage_confidence: float = 0.8  # A photo gets a close-up only if the stages are this sure of its face.
    take_shards: int = 5  # Of re-expressed faces, that it also reads.


@dataclass(frozen=True)
class RealLabelSettings:
    """What the real photos teach the close look."""

    teacher_yaw_limit_deg: float = 45  # Further round, the stages' landmarks stand in for the teacher's.
    doubts_mm: tuple[float, float] = (1.5, 5)  # Between these, trust in the teacher's points falls to `least_trust`.
    least_trust: float = 0.3
    shut_eye: tuple[float, float] = (0.6, 2.2)  # Plainly shut: the teacher's blink is over, its lids' gap in mm under.
    open_eye: tuple[float, float] = (0.3, 5.5)  # Plainly open: the other way round.
    mouth_gain: float = 1.1  # The teacher draws wide and narrow mouths towards the usual one, as does its pupil.
    rare_weight: float = 4  # How much more often a strong and rare expression is drawn.
    # The rest is for relabelling, which joins the network's own reading with the teacher's.
    teacher_weight: float = 0.5  # Of its evidence, against the network's 1.
    usual_value: float = 0.1  # A blendshape's value with no evidence either way.
    sharpening: float = 1.1  # A network that learned its own hedges would hedge more and more.
    teacher_share_of_blink: float = 0.5
    blink_range: tuple[float, float] = (0.08, 0.88)  # Stretched to 0..1.
    teacher_share_of_gaze: float = 0.5
    covered_at: tuple[float, float] = (
        0.12,
        0.45,
    )  # Photos have hands and dark glasses too: doubtful, then taken as so.
    gaze_hidden_at: float = 0.4  # The blink beyond which a photo teaches no gaze.
    turned_doubt: float = 1.0  # Taken from the logits of a face in profile.
