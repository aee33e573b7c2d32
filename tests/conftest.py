import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image

import ddfa_rt
from ddfa_rt.model_folder import open_model


@pytest.fixture(scope="session")
def model():
    return open_model()


@pytest.fixture(scope="session")
def aligner():
    return ddfa_rt.Aligner(device="cpu")


@pytest.fixture(scope="session")
def portrait():
    """A smiling frontal face about 130 pixels across, in the middle of 320 x 320."""
    image = np.array(Image.fromarray(skimage.data.astronaut()[:232, 108:340]).resize((320, 320)))[..., ::-1].copy()
    image.flags.writeable = False
    return image


@pytest.fixture(scope="session")
def face(aligner, portrait):
    (found,) = aligner.align(portrait)
    return found


@pytest.fixture(scope="session")
def sample_frames():
    """Frontal at 0 and 60, and near profile to the right at 30 and to the left at 90."""
    return [frame.image for frame in ddfa_rt.read_video(ddfa_rt.SAMPLE_VIDEO)]


@pytest.fixture(scope="session")
def turned_face(sample_frames):
    return sample_frames[12]


@pytest.fixture(scope="session")
def scenery():
    return skimage.data.coffee()[..., ::-1].copy()


@pytest.fixture(scope="session")
def data():
    """The folder that holds train/ and eval/."""
    if "DDFA_DATA" not in os.environ:
        pytest.skip("set DDFA_DATA to a folder of real photos; see docs/benchmarks.md")
    return Path(os.environ["DDFA_DATA"])


@pytest.fixture
def command(tmp_path):
    """Runs ddfa-rt in a process of its own, in the test's folder."""

    def run(*arguments, **settings):
        line = [sys.executable, "-m", "ddfa_rt", *map(str, arguments)]
        return subprocess.run(line, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=300, **settings)

    return run
