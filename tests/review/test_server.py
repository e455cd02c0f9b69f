import io
import json
import socket
import sys
from http.client import HTTPConnection
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

import vidspan
from vidspan.review.labels import id_of
from vidspan.review.pictures import Pictures
from vidspan.video.seek import keyframes_before


@pytest.fixture(scope="module")
def served(tmp_path_factory, flat_video):
    """A review of one of two videos. Frame k has the grey level k."""
    folder, found = tmp_path_factory.mktemp("served"), SimpleNamespace()
    found.given, found.other = (flat_video(folder / n, range(200)) for n in ("a.mp4", "b.mp4"))
    serve = sys.modules[vidspan.review.__module__]

    def run(server, listener):
        found.server, found.host = server, listener.getsockname()[0]
        found.thread = Thread(target=server.run, args=[[listener.dup()]])
        found.thread.start()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(serve, "_run", run)
        patch.setattr(sys, "stdout", out := io.StringIO())
        found.table = vidspan.review(found.given, folder / "labels.csv", port=0, browser=False)
    address = urlsplit(out.getvalue().strip())
    found.port, found.token = address.port, address.query.removeprefix("token=")

    def ask(path, body=None, **headers):
        connection = HTTPConnection("127.0.0.1", found.port, timeout=20)
        connection.request("POST" if body else "GET", path, body, headers)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    found.ask, found.api = ask, f"/{found.token}/api"
    yield found
    found.server.should_exit = True
    found.thread.join()


def test_it_listens_on_loopback_and_needs_the_token(served):
    assert served.host == "127.0.0.1"
    page = served.ask(f"/?token={served.token}")
    assert page.status == served.ask(f"/{served.token}/main.js").status == 200
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    for path in "/", "/?token=", "/?token=%C3%A9", "/api/labels", "/x/api/labels", "//main.js":
        refused = served.ask(path)
        assert (refused.status, served.token.encode() in refused.body) == (403, False)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "example.org"}, 403),
        ({"Host": "localhost.example.org"}, 403),
        ({"Origin": "http://example.org"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(served, headers, status):
    version = json.loads(served.ask(f"{served.api}/labels").body)["version"]
    edit = json.dumps({"version": version, "steps": []})
    assert served.ask(f"{served.api}/labels", **headers).status == status
    assert served.ask(f"{served.api}/edit", edit, **headers).status == status


def test_only_the_given_videos_are_served(served):
    for name in "frames", "nearby", "clip", "clock":
        assert served.ask(f"{served.api}/{name}?video={id_of(served.given)}").status == 200
        for video in id_of(served.other), served.other, served.given:
            assert served.ask(f"{served.api}/{name}?video={video}").status == 422
    assert served.ask(f"/{served.token}/../app.py").status == 404


def test_frames_are_exact_in_any_order(served):
    asked = [(150, 3, 1), (153, 2, 1), (10, 4, 8), (9, 1, 1), (70, 1, 1), (5, 1, 1), (198, 6, 1)]
    for first, count, stride in asked:
        query = f"video={id_of(served.given)}&first={first}&count={count}&stride={stride}"
        run, levels = io.BytesIO(served.ask(f"{served.api}/frames?{query}").body), []
        while size := int.from_bytes(run.read(4), "little"):
            levels.append(round(np.mean(Image.open(io.BytesIO(run.read(size))))))
        assert levels == [*range(first, 200, stride)][:count]


def test_the_keyframe_before_a_frame_stands_in_for_it(sparse_keys, tmp_path):
    path = sparse_keys
    assert keyframes_before(path, 19, 4, 2) == [16, 8, 0]
    assert keyframes_before(tmp_path, 1) == []
    near, soon, past = (Pictures().nearby(path, None, 32, number) for number in (150, 90, 300))
    assert np.mean(Image.open(io.BytesIO(near[4:]))) == pytest.approx(40, abs=3)
    assert soon == past == b""


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("{", 400),
        (b"\xff{", 400),
        ('{"steps": 3}', 422),
        ('{"version": "older", "steps": []}', 409),
    ],
)
def test_a_bad_edit_is_refused(served, body, status):
    assert served.ask(f"{served.api}/edit", body).status == status


def test_a_port_in_use_is_named(cli, served):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = cli("review", served.given, "--labels", served.table, "--port", port)
    assert (result.status, f"Port {port} cannot be used" in result.err) == (2, True)


def test_the_page_names_no_other_host():
    for path in (Path(vidspan.__file__).parent / "review" / "page").iterdir():
        assert "://" not in path.read_text("utf-8").replace("http://www.w3.org/2000/svg", "")
