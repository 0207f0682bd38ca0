"""A guest sends HTTP requests to the origins that it was given, and to no others."""

import contextlib
import datetime
import hashlib
import http.server
import ipaddress
import json
import select
import socket
import ssl
import struct
import subprocess
import sys
import threading

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from shell_guest import Shell
from stores_kit import listening

import alongside

pytestmark = [pytest.mark.offline, pytest.mark.usefixtures("offline")]

MIB = 1 << 20
IMPORTS = """
    import http.client, json
    from urllib.error import HTTPError, URLError
    from urllib.request import Request, urlopen

    def failure(function):
        try:
            function()
        except Exception as error:
            return type(error).__name__, type(getattr(error, "reason", None)).__name__
    None
"""
STANDALONE = """
import urllib.request

import alongside

@alongside.colocated
def status(url: str) -> int:
    return urllib.request.urlopen(url).status
"""


class Site(http.server.BaseHTTPRequestHandler):
    def serve(self):
        self.server.paths.append(self.path)
        body, (page, _, query) = self.read_body(), self.path.partition("?")
        if page == "/redirect":
            self.begin(302, {"Location": query, "Content-Length": 0})
        elif page == "/missing":
            self.begin(404, {"Content-Length": 4}, b"gone")
        elif page == "/chunks":
            self.begin(200, {"Transfer-Encoding": "chunked"}, b"2\r\na\n\r\n1\r\nb\r\n0\r\n\r\n")
        elif page == "/cut":
            self.close_connection = True
            self.begin(200, {"Transfer-Encoding": "chunked"}, b"2\r\nab\r\n")
        elif page in ("/short", "/unframed"):
            self.close_connection = True
            self.begin(200, {"Content-Length": 9} if page == "/short" else {}, b"ab")
        elif page == "/reset":
            self.begin(200, {"Content-Length": 9}, b"ab")
            self.server.abandoned.wait(60)
            self.server.abandoned.clear()
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()
        elif page == "/large":
            self.begin(200, {"Content-Length": int(query) * MIB})
            for _ in range(int(query)):
                self.wfile.write(bytes(MIB))
        elif page in ("/stall", "/stall-in-body"):
            if page == "/stall-in-body":
                self.begin(200, {"Content-Length": 9}, b"a")
            self.server.stalled.set()
            with contextlib.suppress(OSError):
                self.rfile.read()
            self.server.abandoned.set()
        else:
            names = ["Host", "Content-Type", "X-Mine", "Accept", "Proxy-Authorization"]
            headers = [self.headers[name] for name in names]
            headers.insert(1, self.headers["Connection"] == "close")
            seen = [self.command, self.path, headers, hashlib.sha256(body).hexdigest()]
            text = json.dumps(seen).encode()
            self.begin(200, {"Content-Length": len(text), "X-Theirs": "yes"}, text)

    def read_body(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Transfer-Encoding"] == "chunked":
            while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
                body += chunk
        return body

    def begin(self, status, headers, body=b""):
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve


@pytest.fixture
def new_site():
    with contextlib.ExitStack() as stack:

        def start(tls=None):
            site = stack.enter_context(listening(Site, tls))
            site.origin = f"{'https' if tls else 'http'}://127.0.0.1:{site.server_port}"
            site.paths, site.stalled, site.abandoned = [], threading.Event(), threading.Event()
            return site

        yield start


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def client(cluster):
    def make(*origins, **options):
        guest = cluster.load(Shell).options(http=origins, **options)().on(cluster.devices[0])
        guest.run(IMPORTS)
        return guest

    return make


def test_more_small_responses_can_be_kept_than_requests_can_be_open(site, client):
    code = "kept = [urlopen(f'{site}/{n}') for n in range(50)]\n[json.load(it)[1] for it in kept]"
    assert client(site.origin).run(code, site=site.origin) == [f"/{n}" for n in range(50)]


def test_responses_in_chunks_can_be_kept_too(site, client):
    code = "kept = [urlopen(site + '/chunks') for _ in range(50)]\n{it.read() for it in kept}"
    assert client(site.origin).run(code, site=site.origin) == {b"a\nb"}


def test_an_instance_can_send_more_requests_than_it_can_have_handles(site, client):
    code = "sum(urlopen(url, timeout=60).read() == b'a\\nb' for _ in range(600))"
    assert client(site.origin).run(code, url=site.origin + "/chunks") == 600


def test_a_body_that_has_timed_out_never_seems_to_have_ended(site, client):
    code = """
        got = urlopen(site + "/stall-in-body", timeout=1)
        got.read(1), [failure(lambda: got.read(1))[0] for _ in range(3)]
    """
    assert client(site.origin).run(code, site=site.origin) == (b"a", ["TimeoutError"] * 3)


def test_a_request_is_sent_though_nobody_asks_for_its_response(site, client):
    code = """
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("POST", "/note", b"text")
        connection.close()
    """
    client(site.origin).run(code, port=site.server_port)
    assert site.paths == ["/note"]


def test_the_standard_clients_give_the_answers_that_they_give_outside(site, client):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        code = """
            def fetch(path, **request):
                with urlopen(Request(site + path, **request)) as got:
                    return got.status, got.reason, got.url, got.read(), dict(got.headers)

            found = [fetch("/a%20b?c=d", headers={"X-Mine": "1"}), fetch("/", method="HEAD")]
            found += [fetch("/", data=b"x=1"), fetch("/", data=b""), fetch("/", method="DELETE")]
            found += [fetch("/", data=bytes(range(256)) * 4000, method="PUT")]
            found += [fetch("/", data=iter([b"one", b"two"])), fetch("/redirect?/there")]
            found += [fetch("/", data=iter([b"one", b"two"]), method="GET")]
            found += [list(urlopen(site + "/chunks"))]
            try:
                urlopen(site + "/missing")
            except HTTPError as error:
                found += [error.code, str(error), error.read()]
            found += [failure(lambda: urlopen(closed)), failure(urlopen(site + "/cut").read)]
            found += [failure(lambda: urlopen(site + "/stall", timeout=0.1))]
            found += [failure(urlopen(site + "/stall-in-body", timeout=1).read)]
            connection = http.client.HTTPConnection(site.removeprefix("http://"))
            for path in ["/1", "/chunks", "/2"]:
                connection.request("GET", path)
                found += [connection.getresponse().read()]
            connection.close()
            found
        """
        native = Shell()
        native.run(IMPORTS)
        expected = native.run(code, site=site.origin, closed=closed)
        assert client(site.origin, closed).run(code, site=site.origin, closed=closed) == expected


def test_a_server_sees_the_path_as_it_was_written(site, client):
    paths = [
        "/a/../b",
        "/./a/.",
        "/%2e%2E/%2e",
        "/..",
        "/a//b",
        "/a\\b",
        '/{"a"}|^',
        "/?a='b'/..",
        "/a?",
    ]
    code = "[json.load(urlopen(site + path))[1] for path in paths]"
    guest = client(site.origin)
    assert guest.run(code, site=site.origin, paths=paths) == paths
    for path in ["/a#b#c", "/<", '/?"']:
        with pytest.raises(alongside.GuestError, match=r"cannot send .* in a URL; quote it"):
            guest.run(code, paths=[path])
    assert site.paths == paths


def test_a_body_that_ends_early_gives_what_it_gives_outside(site, client):
    code = """
        def outcome(path, read):
            with urlopen(site + path) as response:
                try:
                    return dict(response.headers), read(response)
                except http.client.IncompleteRead as error:
                    return error.partial, error.expected

        reads = [lambda it: it.read(), lambda it: (it.read(5), it.read(5)), list]
        paths = ["/cut", "/short", "/unframed", "/chunks"]
        [outcome(path, read) for path in paths for read in reads]
    """
    native = Shell()
    native.run(IMPORTS)
    expected = native.run(code, site=site.origin)
    assert (b"ab", 7) in expected
    assert client(site.origin).run(code, site=site.origin) == expected


def test_a_connection_that_is_reset_is_not_taken_for_the_bodys_end(site, client):
    native = Shell()
    native.run(IMPORTS)
    for shell in [native, client(site.origin)]:
        assert shell.run("got = urlopen(url)\ngot.read(2)", url=f"{site.origin}/reset") == b"ab"
        site.abandoned.set()
        assert shell.run("failure(lambda: got.read(5))[0]") == "ConnectionResetError"


def test_a_request_that_fails_leaves_nothing_to_complain_of_later(site, client):
    code = """
        import gc, sys
        ignored = []
        sys.unraisablehook = lambda what: ignored.append(repr(what.exc_value))
        found = failure(lambda: urlopen(url))
        gc.collect()
        found, ignored
    """
    assert client().run(code, url=site.origin) == (("URLError", "PermissionError"), [])


def test_the_hosts_proxy_is_used_and_only_it_gets_its_credentials(
    new_site, client, tmp_path, monkeypatch
):
    plain, secure, seen = new_site(), new_site(self_signed(tmp_path / "a")), []

    class Proxy(Site):
        def do_GET(self):
            seen.append((self.path, self.headers["Proxy-Authorization"]))
            self.begin(200, {"Content-Length": 0})

        def do_CONNECT(self):
            self.do_GET()
            self.close_connection = True
            with socket.create_connection(secure.server_address) as server:
                other = {server: self.connection, self.connection: server}
                while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

    with listening(Proxy) as proxy:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "a"))
        for name in ["HTTP_PROXY", "HTTPS_PROXY"]:
            monkeypatch.setenv(name, f"http://a:b@127.0.0.1:{proxy.server_port}")
        guest = client(plain.origin, secure.origin)
        assert guest.run("urlopen(url).read()", url=f"{plain.origin}/a/../b") == b""
        _, path, headers, _ = guest.run("json.load(urlopen(url))", url=f"{secure.origin}/c")
    assert (plain.paths, path, headers[-1]) == ([], "/c", None)
    tunnel = secure.origin.removeprefix("https://")
    assert seen == [(f"{plain.origin}/a/../b", "Basic YTpi"), (tunnel, "Basic YTpi")]


def test_requests_gives_the_answers_that_it_gives_outside(site, client):
    code = """
        with requests.Session() as session:
            found = [session.post(f"{site}/{n}", json=[n], timeout=60).json() for n in range(2)]
            found += [session.get(site + path).text for path in ["/chunks", "/redirect?/missing"]]
            found += [failure(lambda: session.get(site + "/cut"))]
        found
    """
    native = Shell()
    native.run(IMPORTS)
    assert client(site.origin).run(code, site=site.origin) == native.run(code, site=site.origin)


def test_an_origin_that_was_not_given_is_refused_with_the_options_name(new_site, client):
    given, other = new_site(), new_site()
    guest, port = client(given.origin), given.server_port
    for url in [
        other.origin,
        f"{given.origin}/redirect?{other.origin}",
        f"http://localhost:{port}",
        f"https://127.0.0.1:{port}",
    ]:
        with pytest.raises(alongside.GuestError, match=r"URLError.*the option `http=\["):
            guest.run("urlopen(url)", url=url)
    with pytest.raises(alongside.GuestError, match=f'`http=\\["{given.origin}"\\]`'):
        client().run("urlopen(url)", url=given.origin)
    assert (len(given.paths), other.paths) == (1, [])


def test_a_guest_cannot_name_another_site_of_the_same_server(site, client):
    code = "json.load(urlopen(Request(url, headers={'Host': 'other.invalid'})))[2][0]"
    assert client(site.origin).run(code, url=site.origin) == site.origin.removeprefix("http://")


def test_https_trusts_what_the_host_trusts(new_site, client, tmp_path, monkeypatch):
    trusted, unknown = (new_site(self_signed(tmp_path / name)) for name in "ab")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "a"))
    guest = client(trusted.origin, unknown.origin)
    assert guest.run("json.load(urlopen(url))[1]", url=f"{trusted.origin}/page") == "/page"
    assert guest.run("requests.get(url).status_code") == 200
    with pytest.raises(alongside.GuestError, match=r"URLError.*certificate"):
        guest.run("urlopen(url)", url=unknown.origin)
    assert unknown.paths == []


def test_open_requests_are_limited_and_counted_and_bodies_are_not_held(site, client, cluster):
    guest = client(site.origin)
    guest.run("urlopen(url).read()", url=site.origin)
    [before] = [it.memory_bytes for it in cluster.instances()]
    guest.run("held = [urlopen(url) for _ in range(32)]\nNone", url=f"{site.origin}/stall-in-body")
    assert cluster.instances()[0].memory_bytes >= before + 32 * MIB
    with pytest.raises(alongside.GuestError, match="too many responses are open"):
        guest.run("urlopen(url)")
    guest.run("held.append(held)\ndel held\n__import__('gc').collect()")
    assert guest.run("urlopen(url).status", url=site.origin) == 200

    small, size = client(site.origin, memory_limit=before + 4 * MIB), before // MIB + 8
    code = "response = urlopen(url)\nsum(map(len, iter(lambda: response.read(1 << 16), b'')))"
    assert small.run(code, url=f"{site.origin}/large?{size}") == size * MIB


@pytest.mark.parametrize("part", ["url + '/' + 'x' * 70000", "url, headers={'A': 'x' * 70000}"])
def test_a_request_that_is_too_long_is_not_sent(site, client, part):
    with pytest.raises(alongside.Error, match=r"too long|size"):
        client(site.origin).run(f"urlopen(Request({part}))", url=site.origin)
    assert site.paths == []


@pytest.mark.parametrize("page", ["stall", "stall-in-body"])
def test_a_guest_that_waits_holds_up_no_other_and_can_be_cancelled(site, client, page):
    waiting = client(site.origin).run.submit("urlopen(url).read()", url=f"{site.origin}/{page}")
    assert site.stalled.wait(60)
    assert client(site.origin).run("urlopen(url).status", url=site.origin) == 200
    waiting.cancel()
    assert site.abandoned.wait(60)


def test_a_timeout_ends_a_request(site, cluster):
    guest = cluster.load(Shell).options(http=[site.origin], timeout=5)().on(cluster.devices[0])
    guest.run(IMPORTS)
    with pytest.raises(alongside.Error) as raised:
        guest.run("urlopen(url)", url=f"{site.origin}/stall")
    assert raised.value.kind == "timeout"
    assert site.abandoned.wait(60)


def test_a_guest_is_forked_unless_it_has_a_response_open(site, client):
    guest = client(site.origin)
    guest.run("urlopen(url).read()", url=site.origin)
    assert alongside.fork(guest).run("urlopen(url).status") == 200
    guest.run("response = urlopen(url)\nNone")
    with pytest.raises(alongside.Error, match="a request"):
        alongside.fork(guest).run("1")
    assert guest.run("json.load(response)[0]") == "GET"


def test_a_fresh_instance_leaves_no_request_open(site, cluster):
    fresh = cluster.load(Shell).options(http=[site.origin], fresh=True)().on(cluster.devices[0])
    code = "import urllib.request as r\nr.kept = r.urlopen(url)\nr.kept.status"
    for _ in range(3):
        assert fresh.run(code, url=f"{site.origin}/stall-in-body") == 200
        assert site.abandoned.wait(60)
        site.abandoned.clear()


def test_a_host_gives_only_the_origins_that_it_allows(new_site, start_host):
    allowed, other = new_site(), new_site()
    host = start_host("--allow-http", allowed.origin)
    with alongside.Cluster.connect([host.address]) as cluster:
        guests = [cluster.load(Shell).options(http=[it.origin])() for it in (allowed, other)]
        code = "import urllib.request\nurllib.request.urlopen(url).status"
        assert guests[0].on(cluster.devices).run(code, url=allowed.origin) == [200]
        with pytest.raises(alongside.Error, match=f"--allow-http {other.origin}") as raised:
            guests[1].on(cluster.devices).run(code, url=other.origin)
    assert (raised.value.kind, other.paths) == ("denied", [])


@pytest.mark.parametrize(
    ("origins", "why"), [("http://a", "a list of origins"), (["http://a/b"], "is not an origin")]
)
def test_what_is_no_list_of_origins_is_refused_at_once(cluster, origins, why):
    with pytest.raises(alongside.InvalidArgumentError, match=why):
        cluster.load(Shell).options(http=origins)()


def test_the_command_gives_an_origin_to_a_standalone_component(site, tmp_path):
    (tmp_path / "fetch.py").write_text(STANDALONE)
    alongside_ = [sys.executable, "-m", "alongside"]
    built = tmp_path / "fetch.wasm"
    subprocess.run([*alongside_, "build", tmp_path / "fetch.py", "--output", built], check=True)
    run = [*alongside_, "run", built, "--json", "--call", f'status("{site.origin}")']
    allowed = subprocess.run([*run, "--http", site.origin], stdout=subprocess.PIPE)
    assert json.loads(allowed.stdout)["result"] == [200]
    refused = subprocess.run(run, stdout=subprocess.PIPE)
    assert "the option `http" in json.loads(refused.stdout)["error"]["message"]


def self_signed(path):
    """A server's context, whose certificate for loopback is saved at `path`."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, path.name)])
    now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
    addresses = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(addresses, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    path.write_bytes(certificate.public_bytes(pem))
    key_path = path.with_suffix(".key")
    key_path.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path, key_path)
    return context
