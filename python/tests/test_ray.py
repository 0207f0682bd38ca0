"""`alongside.ray` on two nodes. Each test's body is a driver, which runs beside them."""

import json
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PRELUDE = """
import gc, json, os, signal, sys, time
from pathlib import Path
import pytest, ray, alongside

FOLDER, FIXTURES = sys.argv[1], Path("tests/fixtures")

def start(*args, allow_read=(), **options):
    # The folder marks the hosts' command lines as this test's.
    return alongside.ray.start(*args, allow_read=[FOLDER, *allow_read], **options)

def processes():
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            words = (folder / "cmdline").read_text(errors="replace").split("\\0")
        except OSError:
            continue
        if f"--allow-read={FOLDER}" in words:
            found[int(folder.name)] = words
    return found

def parent(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])

def hosts():
    return [pid for pid, words in processes().items() if words[0] == sys.executable]

def eventually(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)

def leave_on_destruction(cluster):
    # Each instance writes a file as it ends, which is named for its device.
    Unruly = cluster.load(FIXTURES / "unruly.wasm").Unruly.options(write_dirs={"/out": FOLDER})
    deeds = [alongside.Variant("write-file", f"/out/{it.id}") for it in cluster.devices]
    obj = Unruly("nothing", alongside.per_device(deeds)).on(cluster.devices)
    obj.ping()
    return obj

ray.init()
"""


@pytest.fixture
def drive(on_ray, tmp_path):
    def run(script, **options):
        return on_ray(sys.executable, "-c", PRELUDE + textwrap.dedent(script), tmp_path, **options)

    return run


def has_ended(pid):
    try:
        return not Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return True


def test_each_node_gets_a_private_host_that_ends_when_the_cluster_closes(drive):
    done = drive("""
        import secrets
        tokens, token_hex = [], secrets.token_hex
        secrets.token_hex = lambda size: tokens.append(token_hex(size)) or tokens[-1]

        def node_of(cluster, device):
            port = int(cluster.address(device).rpartition(":")[2])
            rows = [it.split() for it in Path("/proc/net/tcp").read_text().splitlines()]
            (inode,) = (it[9] for it in rows if it[1].endswith(f":{port:04X}") and it[3] == "0A")
            (host,) = (
                pid for pid in hosts()
                if any(os.path.realpath(it).endswith(f"socket:[{inode}]")
                       for it in Path(f"/proc/{pid}/fd").iterdir())
            )
            raylet = Path(f"/proc/{parent(parent(parent(host)))}/cmdline").read_text()
            (node,) = (it["NodeID"] for it in ray.nodes() if f"node_id={it['NodeID']}" in raylet)
            return node

        nodes = sorted(ray.nodes(), key=lambda it: "node:__internal_head__" in it["Resources"])
        worker, head = (it["NodeID"] for it in nodes)

        with start(2, max_instances=3) as cluster:
            Counter = cluster.load("example:counter").Counter
            counter = Counter(alongside.per_device([0, 10, 20, 30])).on(cluster.devices)
            assert counter.add(1) == [1, 11, 21, 31]
            assert [node_of(cluster, it) for it in cluster.devices] == [head, head, worker, worker]
            with pytest.raises(alongside.LimitError):
                Counter(0).on(cluster.devices).add(1)

            last = cluster.devices[-1]
            assert Counter.options(read_dirs={"/data": FOLDER})(1).on(last).add(1) == 2
            with pytest.raises(alongside.DeniedError):
                Counter.options(write_dirs={"/data": FOLDER})(1).on(last).add(1)

            assert cluster.address(last).startswith("tls://")
            for pid in processes():
                for part in ("cmdline", "environ"):
                    seen = Path(f"/proc/{pid}/{part}").read_text(errors="replace")
                    assert tokens[0] not in seen and "PRIVATE KEY" not in seen
            for file in Path(os.environ["RAY_TMPDIR"]).rglob("*"):
                seen = file.read_text(errors="replace") if file.is_file() else ""
                assert tokens[0] not in seen and "PRIVATE KEY" not in seen, file
        assert not processes()
        cluster.close()

        cluster = start(nodes=[worker, head])
        assert [node_of(cluster, it) for it in cluster.devices] == [worker, head]
        assert tokens[0] != tokens[1]

        counter = cluster.load("example:counter").Counter(5).on(cluster.devices)
        del cluster
        gc.collect()
        assert counter.add(1) == [6, 6]
        del counter
        eventually(lambda: gc.collect() >= 0 and not processes())
        print(json.dumps(tokens))
    """)
    assert not any(token in done.stderr for token in json.loads(done.stdout.splitlines()[-1]))


def test_a_host_ends_with_its_actor_and_all_end_with_a_killed_driver(drive, eventually, tmp_path):
    done = drive(
        """
        cluster = start(allow_write=[FOLDER])
        obj = leave_on_destruction(cluster)

        lost, left = hosts()
        os.kill(parent(parent(lost)), signal.SIGKILL)
        eventually(lambda: hosts() == [left])
        results = obj.ping.submit().per_device()
        assert sorted(str(getattr(it, "kind", it)) for it in results) == ["2", "host-lost"]
        assert os.listdir(FOLDER) == [str(1 - results.index(2))]

        print(json.dumps([*processes(), parent(parent(left))]), flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
        """,
        check=False,
    )
    assert done.returncode == -signal.SIGKILL, done.stderr
    (pids,) = (json.loads(it) for it in done.stdout.splitlines() if it.startswith("["))
    eventually(lambda: all(map(has_ended, pids)))
    assert sorted(it.name for it in tmp_path.iterdir()) == ["0", "1"]


def test_a_start_that_fails_says_why_and_leaves_nothing_running(drive):
    drive("""
        # Both nodes are on this machine, so only one host can have the port.
        with pytest.raises(alongside.HostLostError, match=r"1 of 2 hosts.*\\n  node .* in use"):
            start(port=7400)
        assert not processes()

        with pytest.raises(alongside.HostLostError, match="not listening after 0.001 seconds"):
            start(timeout=0.001)
        eventually(lambda: not processes())

        node = ray.nodes()[0]["NodeID"]
        for options, complaint in [
            ({"devices": "gpu"}, "none of Ray's nodes has a GPU"),
            ({"devices": 1.5}, "must be a number of devices"),
            ({"nodes": []}, "one or more nodes"),
            ({"nodes": ["abc"]}, "no live node 'abc'"),
            ({"nodes": [node, node]}, "named twice"),
            ({"allow_write": "/data"}, "must be a list of paths"),
            ({"max_instance": 1}, "no setting `max_instance`"),
            ({"port": 1 << 16}, "from 0 to 65535"),
            ({"timeout": -1}, "number of seconds"),
        ]:
            with pytest.raises(alongside.InvalidArgumentError, match=complaint):
                start(**options)

        cluster = start(nodes=[node])
        ray.shutdown()
        eventually(lambda: not processes())
        cluster.close()
        with pytest.raises(alongside.InvalidArgumentError, match="ray.init"):
            start()
        assert not ray.is_initialized()
    """)


def test_a_compiled_program_keeps_the_hosts_beside_jaxs_devices(drive):
    drive("""
        import jax
        counters = start(beside=jax.devices()[2:4]).load("example:counter").Counter
        fns = counters(5).on(jax.devices()[2:4]).xla()
        del counters
        gc.collect()
        assert jax.jit(fns.add)(fns.handle, 1)[1].tolist() == [6, 6]
    """)


def test_nodes_are_ranked_by_the_head_and_then_by_address():
    from alongside._ray.nodes import Node, rank

    nodes = [Node("a", "10.0.0.10", False, False), Node("b", "10.0.0.9", False, False)]
    nodes.append(Node("c", "10.0.1.1", True, False))
    assert [it.id for it in sorted(nodes, key=rank)] == ["c", "b", "a"]


def test_ray_is_imported_only_when_it_is_asked_for():
    script = """if True:
        import sys, alongside
        assert "ray" not in sys.modules
        sys.modules["ray"] = None
        alongside.ray
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "`alongside.ray` needs `ray`\n  help: install `alongside[ray]`" in done.stderr
