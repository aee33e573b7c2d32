"""Paint lipstick, eyeliner and eye shadow on each face, or else a texture of your own.

python demos/makeup.py [SOURCE [TEXTURE.png]]
"""

import sys

import numpy as np
from PIL import Image

import ddfa_rt
from ddfa_rt.maps import uv_mask
from ddfa_rt.outputs import Window

SIZE = 512
LAYERS = (  # Regions, RGB and opacity, from the bottom up.
    (("left_eyelid", "right_eyelid"), (110, 60, 120), 0.3),
    (("left_lash_line", "right_lash_line"), (15, 10, 15), 0.85),
    (("lips",), (140, 10, 40), 0.55),
)


def makeup() -> Image.Image:
    texture = Image.new("RGBA", (SIZE, SIZE))
    for regions, colour, opacity in LAYERS:
        layer = Image.new("RGBA", texture.size, colour)
        layer.putalpha(Image.fromarray((255 * opacity * uv_mask(*regions, size=SIZE)).astype(np.uint8)))
        texture.alpha_composite(layer)
    return texture


def main(name: str = "0", artwork: str | None = None) -> None:
    source = ddfa_rt.SAMPLE_VIDEO if name == "sample" else int(name) if name.isdecimal() else name
    picture = Image.open(artwork).convert("RGBA") if artwork else makeup()
    bgra = np.ascontiguousarray(np.asarray(picture)[..., [2, 1, 0, 3]])
    with ddfa_rt.read_video(source) as video, Window("makeup") as window:
        tracker = ddfa_rt.Tracker()
        for frame in video:
            window.show(ddfa_rt.draw(frame, tracker.update(frame), texture=bgra), frame.time_s)
            if window.dismissed:
                break


if __name__ == "__main__":
    try:
        main(*sys.argv[1:3])
    except (OSError, ValueError, RuntimeError) as error:
        sys.exit(f"makeup.py: {error}")
    except KeyboardInterrupt:
        pass
