import io
import itertools
import json
import random
import socket
import sys
from http.client import HTTPConnection
from pathlib import Path
from queue import Queue
from threading import Thread
from types import SimpleNamespace
from urllib.parse import urlencode, urlsplit
from urllib.request import url2pathname

import numpy as np
import pytest
from PIL import Image

import vidspan
from vidspan.review.labels import id_of
from vidspan.review.pictures import Pictures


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
    for path in (
        "/",
        "/?token=",
        "/?token=%C3%A9",
        "/api/labels",
        "/x/api/labels",
        "//main.js",
        "/kept/x",
    ):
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
    edit = json.dumps({"version": version})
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


def test_the_keyframe_before_a_frame_stands_in_for_it(sparse_keys):
    path = sparse_keys
    near, soon, past = (Pictures().nearby(path, None, 32, number) for number in (150, 90, 300))
    assert np.mean(Image.open(io.BytesIO(near[4:]))) == pytest.approx(40, abs=3)
    assert soon == past == b""


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("{", 400),
        (b"\xff{", 400),
        ("[" * 100_000, 400),
        ("9" * 10_000, 400),
        ("[]", 422),
        ('{"version": "older"}', 409),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_edit_is_refused(served, body, status):
    assert served.ask(f"{served.api}/edit", body).status == status


def test_no_malformed_request_is_the_servers_fault(served):
    rng, video = random.Random(0), id_of(served.given)
    odd = ["", "-1", "1e999", "nan", "9" * 5000, "2147483648", "1e10", "\0", "\udc80", "²,1,1,1"]
    odd += ["0,0,0,0", "0,0,99999,99999", "900,900,8,8", f"0,0,1,{'9' * 5000}", "[scored]", "é"]
    fields = ["arena", "crop", "label", "start", "end", "first", "count", "stride", "width", "name"]
    for name in "size", "frames", "nearby", "clip", "predictions", "queue":
        for field, value in itertools.product(fields, odd):
            query = urlencode({"video": video, field: value}, errors="surrogatepass")
            assert served.ask(f"{served.api}/{name}?{query}").status < 500, (name, query[:99])
    for name, value in itertools.product(["result", "file", "bouts", "boxes", "zones"], odd):
        query = dict.fromkeys(["step", "file", "group", "label"], value) | {"video": video}
        address = f"{served.api}/{name}?{urlencode(query, errors='surrogatepass')}"
        assert served.ask(address).status < 500, (name, value[:99])
    odd += [None, [], {}, [[]], {"a": None}, {"": ""}, {"\udc80": "\udc80"}, 1e308, -1, True]
    for _ in range(300):
        version = json.loads(served.ask(f"{served.api}/labels").body)["version"]
        row = {"video": video, "start": 1, "end": 2, "label": "x", "columns": {}, "crop": None}
        place = {"arena": None, "crop": None, "facts": []}
        after = {"kind": None, "classes": None, "renames": None, "places": {video: [place]}}
        edit = {"version": version, "id": "", "add": [row], "remove": [], "after": after}
        retrack = {"video": video, "first": 0, "names": {"1": "2"}}
        edit |= rng.choice([{}, {}, {"retrack": retrack}]) | {"step": "predict", "zones": []}
        part = rng.choice([row, place, after, after["places"], edit, retrack])
        part[key := rng.choice([*part])] = rng.choice(odd)
        for name in "edit", "recover", "run", "draw":
            status = served.ask(f"{served.api}/{name}", json.dumps(edit)).status
            assert status < 500, (key, str(part[key])[:99])


def test_the_browser_is_not_given_the_token(served, tmp_path, monkeypatch, capsys):
    def wait(*_):
        address = given.get(timeout=20)
        file = Path(url2pathname(urlsplit(address).path))
        seen.extend(
            [
                address,
                file.read_text(),
                file.parent.stat().st_mode & 0o077 * (sys.platform != "win32"),
            ]
        )

    given, seen, serve = Queue(), [], sys.modules[vidspan.review.__module__]
    monkeypatch.setenv("BROWSER", "any")
    monkeypatch.setattr(serve.webbrowser, "open", given.put)
    monkeypatch.setattr(serve, "_run", wait)
    vidspan.review(served.given, tmp_path / "labels.csv", port=0)
    token = capsys.readouterr().out.strip().partition("token=")[2]
    assert (token in seen[0], token in seen[1], seen[2]) == (False, True, 0)


def test_a_port_in_use_is_named(cli, served):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = cli("review", served.given, "--labels", served.table, "--port", port)
    assert (result.status, f"Port {port} cannot be used" in result.err) == (2, True)


def test_the_page_names_no_other_host():
    for path in (Path(vidspan.__file__).parent / "review" / "page").iterdir():
        assert "://" not in path.read_text("utf-8").replace("http://www.w3.org/2000/svg", "")
