"""Of a URL, only the scheme, host and port are ever shown."""

import sys
import traceback
from pathlib import Path

import pytest

import ddfa_rt
from ddfa_rt.io.secrets import redact, safe_name

SHOWN = {
    "http://cam/x?SECRET": "http://cam/***",
    "http://cam:81?SECRET": "http://cam:81/***",
    "http://cam/x;key=SECRET": "http://cam/***",
    "http://cam;key=SECRET": "http://cam/***",
    "http://cam/x#SECRET": "http://cam/***",
    "https://tv.example/live/bob/SECRET/1.ts": "https://tv.example/***",
    "rtmp://[::1]:1935/app/SECRET": "rtmp://[::1]:1935/***",
    "rtsp://bob:SECRET@cam:554": "rtsp://***@cam:554",
    "rtsp://bob:a@SECRET@cam/": "rtsp://***@cam/",
    "rtsp://bob:SECRET?a=b@cam/x": "rtsp://***",
    "rtsp://bob:1234/SECRET@cam/x": "rtsp://***",
    "rtsp://bob:SECRET": "rtsp://***",
    "http://cam/x?mail=a@SECRET": "http://***",
    "rtsp://bob:my SECRET@cam/a SECRET": "rtsp://***@cam/***",
    "http:/cam/SECRET": "http:/cam/***",
    "bob:SECRET@cam/live": "***@cam/***",
    "rtsp//bob:SECRET@cam/live": "***",
    "192.168.1.5:8080/live/SECRET": "192.168.1.5:8080/***",
    "cam.local/x?SECRET": "cam.local/***",
}


@pytest.mark.parametrize(("url", "shown"), SHOWN.items())
def test_a_url_is_cut_down_to_its_host(monkeypatch, url, shown):
    monkeypatch.setattr(sys, "argv", ["ddfa-rt", url])
    assert safe_name(url) == safe_name(shown) == shown
    assert redact(f"No {url}: not ({url}), nor '{url}'.") == f"No {shown}: not ({shown}), nor '{shown}'."
    assert "SECRET" not in redact(f"{Path(url)} does not exist.")


@pytest.mark.parametrize("path", ["my clips/a@2x?.mp4", "v1.2/a.mp4", "/media/12:30/a;b.mp4", "file:/media/a.mp4"])
def test_a_path_is_shown_whole(path):
    assert safe_name(path) == redact(path) == path


@pytest.mark.parametrize("read", [ddfa_rt.read_image, ddfa_rt.read_video])
@pytest.mark.parametrize("tail", ["a SECRET", "SECRET" * 100])
def test_a_url_that_is_taken_for_a_path_is_hidden_too(read, tail):
    with pytest.raises(FileNotFoundError) as error:
        read(Path(f"https://cam.invalid/{tail}"))
    assert "SECRET" not in "".join(traceback.format_exception(error.value))
