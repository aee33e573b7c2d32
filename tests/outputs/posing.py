"""Faces made to order, and what outputs make of them."""

import socket

import numpy as np

import ddfa_rt
from ddfa_rt.base import geometry
from ddfa_rt.face import make_face


def posed(face, turn_deg=(0, 0, 0), shift=(0, 0), *, number=7, person=None, scale=1, hidden=slice(0), **blendshapes):
    """The mean face in the middle of the portrait's frame, turned about the camera's axes.

    A blendshape's name without its side moves both.
    """
    parameters = np.zeros(257, np.float32)
    parameters[:4], parameters[4:6] = scale**0.5 * geometry.turn(np.radians(turn_deg)), np.add(159.5, shift)
    for name, value in blendshapes.items():
        for sided in [name] if name in ddfa_rt.BLENDSHAPES else [f"{name}Left", f"{name}Right"]:
            parameters[205 + ddfa_rt.BLENDSHAPES.index(sided)] = value
    made = make_face(number, 0.9, parameters, face._model, face._view, None)
    visibility = made.visibility.copy()
    visibility[hidden] = 0.1
    vars(made).update(visibility=visibility, person=number if person is None else person)
    return made


def written(output, portrait, faces_by_frame, fps=2):
    with output:
        for index, faces in enumerate(faces_by_frame):
            output.write(ddfa_rt.Frame(portrait, index / fps, index), faces)
    return output


def sent(sender, portrait, faces_by_frame, fps=2, **options):
    """The datagrams that a receiver on loopback gets."""
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(5)
        written(sender(port=receiver.getsockname()[1], **options), portrait, faces_by_frame, fps)
        receiver.sendto(b"end", receiver.getsockname())
        return list(iter(lambda: receiver.recv(65536), b"end"))
