"""`--ray`, on a real cluster of two nodes."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import anchor_av
from anchor_av.core.errors import MediaError, SetupError
from anchor_av.core.requests import Request
from anchor_av.media.probe import content_digest
from anchor_av.media.reader import FrameSpec, Stretch
from anchor_av.models.base import CallError
from anchor_av.running.config import read_config
from anchor_av.running.models import ModelPool
from anchor_av.running.retrying import Throttle
from anchor_av.running.threads import Errand, run_by_model
from support.clips import numbered, tone, write_clip
from support.ray_nodes import Machine, descendants, is_running
from support.runs import item, reply, rows, write_items

pytestmark = pytest.mark.xdist_group("ray")
RUN = ("run", "items.jsonl", "-m", "openai/seer", "--audio", "none", "-o", "run")
VIDEOS = 6


@pytest.fixture(scope="module")
def ray_home():
    """Short, because it holds sockets. With a token of ours, Ray writes none to the real home."""
    with (
        tempfile.TemporaryDirectory(prefix="r", dir="/tmp", ignore_cleanup_errors=True) as home,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("RAY_TMPDIR", home)
        patch.setenv("RAY_AUTH_TOKEN", "dummy-token-0123456789")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.delenv("RAY_ADDRESS", raising=False)
        yield Path(home)


@pytest.fixture(scope="module")
def machines(ray_home):
    started = [Machine(ray_home / "head")]
    yield started
    for machine in reversed(started):
        machine.kill()


@pytest.fixture
def cluster(machines, ray_home):
    """Two living nodes with empty caches."""
    head = machines[0]
    if len(machines) == 1 or not machines[-1].alive:
        machines.append(Machine(ray_home / "other", head.address))
    nodes = [head, machines[-1]]
    for node in nodes:
        shutil.rmtree(node.cache, ignore_errors=True)
    yield SimpleNamespace(address=head.address, nodes=nodes)
    eventually(lambda: not any(node.actors() for node in nodes if node.alive))


@pytest.fixture
def items(server):
    """Three questions on each video, and a hosted model whose reply depends on what it gets."""
    for n in range(VIDEOS):
        write_clip(
            f"{n}.mp4",
            draw=lambda t, n=n: numbered(40 * n + round(10 * t)),
            sound=tone(4, [(n / 2, 4)]),
        )
    server.models["seer"] = seer
    return write_items(*(item(f"{n}{q}", media=f"{n}.mp4") for n in range(VIDEOS) for q in "abc"))


def seer(request):
    return f"{request.frames}\n{reply()}"


def eventually(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def results(run):
    """The exported rows, but for how long each call took."""

    def untimed(value):
        if isinstance(value, dict):
            return {k: untimed(v) for k, v in value.items() if k != "latency_seconds"}
        return [untimed(each) for each in value] if isinstance(value, list) else value

    return untimed(rows(run))


def hosted_run(out, **options):
    settings = anchor_av.Settings(transcriber="openai/transcriber", max_frames=4)
    return anchor_av.run("items.jsonl", "openai/seer", out, settings=settings, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--gpus-per-worker", "1"], "Add --ray ADDRESS"),
        *((["--ray", "local", "--gpus-per-worker", n], f"not {n}.") for n in ("1.5", "-1", "nan")),
        *(
            (["--ray", address], "is not the address of a Ray cluster")
            for address in ("", "127.0.0.1", "127.0.0.1:99999", "ray://127.0.0.1:10001", "[::1")
        ),
    ],
)
def test_options_that_cannot_work_are_refused(anchor, clip, options, message):
    write_items(item())
    refused = anchor(*RUN, *options)
    assert refused.status == 2
    assert message in " ".join(refused.err.split())
    assert not Path("run").exists()


def test_without_ray_the_error_gives_the_install_command(clip, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(SetupError, match=r"pip install .*anchor-av\[ray\]"):
        anchor_av.run(write_items(item()), "openai/seer", "run", ray="local")


def test_an_address_that_is_not_a_cluster_is_refused(server, clip):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for port, why in [(closed.getsockname()[1], "refused"), (server.server_port, "listening")]:
            with pytest.raises(SetupError, match=f"answers at 127.0.0.1:{port} .*{why}"):
                anchor_av.run(write_items(item()), "openai/seer", "run", ray=f"127.0.0.1:{port}")


@pytest.mark.parametrize(
    ("gpus", "wanted", "workers", "each"),
    [
        ((0, 0), None, (1, 1), {"num_cpus": 8}),
        ((4, 0), None, (4, 0), {"num_cpus": 0, "num_gpus": 1}),
        ((4, 1), 0, (1, 1), {"num_cpus": 8}),
        ((4, 1), 0.4, (8, 2), {"num_cpus": 0, "num_gpus": 0.4}),
        ((5, 1), 2, (2, 0), {"num_cpus": 0, "num_gpus": 2}),
    ],
)
def test_there_are_as_many_model_workers_as_fit(gpus, wanted, workers, each):
    from anchor_av.running.cluster.connection import ClusterNode
    from anchor_av.running.cluster.services import host_seats

    nodes = [ClusterNode(str(n), "node", 8, count) for n, count in enumerate(gpus)]
    seats = host_seats(nodes, wanted)
    assert tuple(sum(seat.node == node for seat in seats) for node in nodes) == workers
    assert all(seat.resources == each for seat in seats)


def test_threads_are_shared_among_videos_and_a_slow_one_keeps_only_its_share():
    class Spread:
        name, profile = "spread", SimpleNamespace(local=True, batch_size=6)

        def close(self):
            pass

    model, stop, others_done = Spread(), threading.Event(), threading.Event()
    jobs = [(model, Errand(n, video, 3)) for video in "abcde" for n in range(10)]
    begun = []

    def work(job):
        begun.append(job[1].topic)
        if job[1].topic == "a":
            assert others_done.wait(180)
        elif sum(video != "a" for video in begun) == 40:
            others_done.set()

    run_by_model("Asking", jobs, work, Throttle(1, stop), stop)
    assert Counter(begun) == dict.fromkeys("abcde", 10)
    assert begun[: begun.index("e")].count("a") <= 2


def test_nodes_share_the_videos_and_the_results_are_those_of_one_process(cluster, items, server):
    conditions = ["full", "boxes", "shuffled-frames"]
    seer, decoded_here = server.models["seer"], []

    def watched(request):
        decoded_here.extend(Path(os.environ["ANCHOR_CACHE"]).glob("*/frames"))
        return seer(request)

    server.models["seer"] = watched
    assert hosted_run("spread", ray=cluster.address, conditions=conditions).complete
    first, second = (node.videos() for node in cluster.nodes)
    assert (len(first), len(second), len(first | second)) == (VIDEOS / 2, VIDEOS / 2, VIDEOS)
    assert not decoded_here

    hosted_run("alone", conditions=conditions)
    assert results("spread") == results("alone")
    for run, options in [("spread", {}), ("alone", {"ray": cluster.address})]:
        anchor_av.audit(run, limit=1, repeats=1, conditions="full", **options)
    assert results("spread") == results("alone")

    server.requests.clear()
    hosted_run("spread", conditions=conditions, limit=17)
    assert not server.requests


def test_local_models_take_turns_on_the_gpus_and_outlive_a_worker(cluster, items, monkeypatch):
    import ray

    from anchor_av.running.cluster.connection import connected
    from anchor_av.running.cluster.pool import ActorPool
    from support import tiny_models

    tiny_models.save_llava(Path("eyes"))
    tiny_models.save_whisper(Path("ears"))
    Path("anchor.toml").write_text(
        # Alone in its batch, a request is computed alike to the last bit wherever it goes.
        '[models.eyes]\nmodel = "hf/./eyes"\nbatch_size = 1\nmax_tokens = 6\nguided = false\n'
    )
    settings = anchor_av.Settings(transcriber="hf/./ears", max_frames=2)
    # A transcript and three answers for each video.
    calls, fatal_call = 4 * VIDEOS, 3 * VIDEOS
    sent, free_gpus, outcome, counting = [], [], ActorPool._outcome, threading.Lock()

    def watched(crew, seat, actor, method, arguments):
        if method == "generate":
            with counting:
                sent.append(((arguments[0].name, arguments[-1].topic), seat.node.id))
                if len(sent) == fatal_call:
                    free_gpus.append(ray.available_resources().get("GPU", 0))
                    (node,) = [node for node in cluster.nodes if node.id == seat.node.id]
                    node.actors("Host")[0].kill()
        return outcome(crew, seat, actor, method, arguments)

    monkeypatch.setattr(ActorPool, "_outcome", watched)
    with connected(cluster.address):
        anchor_av.run(items, "eyes", "spread", settings=settings, ray=cluster.address)
        assert ray.is_initialized()
        eventually(lambda: ray.available_resources().get("GPU") == 2)
    anchor_av.run(items, "eyes", "alone", settings=settings)

    assert results("spread") == results("alone")
    assert len({row["text"] for row in rows("spread")}) > 1
    assert "failed" not in {row["status"] for row in rows("spread")}
    assert free_gpus == [0]
    assert len(sent) > calls
    homes = set(sent[:fatal_call])
    assert len(homes) == len({work for work, _ in homes})
    assert len({node for _, node in homes}) == 2


def test_a_model_fails_as_itself_and_closing_it_frees_the_gpus(cluster):
    import ray

    from support import tiny_models

    tiny_models.save_text(Path("words"))
    Path("words/model.safetensors").write_bytes(Path("words/model.safetensors").read_bytes()[:-9])
    with ModelPool(read_config(None), cluster.address, 1) as pool:
        with pytest.raises(SetupError, match=r"On node .*127\.0\.0\.1.* has no config\.json"):
            pool.judges("hf/.")
        (model,) = pool.judges("hf/./words")
        with pytest.raises(CallError, match="could not be loaded") as failure:
            model.generate(Request(("Is it?",)))
        assert failure.value.kind == "fatal"
        eventually(lambda: not ray.available_resources().get("GPU"))
        model.close()
        eventually(lambda: ray.available_resources().get("GPU") == 2)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_damaged_file_fails_itself_and_one_that_a_node_lacks_names_the_node(cluster, clip):
    stretch, damaged = Stretch((0, 4), (1.0,)), Path("damaged.mp4")
    damaged.write_bytes(b"no video")
    with ModelPool(read_config(None), cluster.address) as pool, clip.open("rb") as file:
        for path in (damaged, Path("gone.mp4")):
            with pytest.raises(MediaError, match=path.name) as failure:
                pool.media_reader.stills(FrameSpec(path, path.name, 64), stretch)
            assert type(failure.value) is MediaError
        # A path that leads to the clip in this process alone.
        ours = Path(f"/proc/self/fd/{os.dup2(file.fileno(), 987)}")
        with pytest.raises(SetupError, match=r"On node .*127\.0\.0\.1.*shared file system"):
            pool.media_reader.stills(FrameSpec(ours, content_digest(clip), 64), stretch)
        os.close(987)


def test_a_cluster_that_cannot_do_the_work_is_refused(cluster, items, tmp_path, monkeypatch):
    with pytest.raises(SetupError, match="no node has more than 1"):
        hosted_run("run", ray=cluster.address, gpus_per_worker=2)
    newer = tmp_path / "site" / "anchor_av-99.dist-info"
    newer.mkdir(parents=True)
    (newer / "METADATA").write_text("Name: anchor-av\nVersion: 99\n")
    monkeypatch.syspath_prepend(newer.parent)
    with pytest.raises(SetupError, match=r"Node .*127\.0\.0\.1.* has anchor-av \d.* anchor-av 99"):
        hosted_run("run", ray=cluster.address)


def test_a_killed_decoder_and_a_lost_node_cost_only_a_retry(cluster, items, server, capfd, caplog):
    head, other = cluster.nodes
    blows = {2: lambda: head.actors("Decoder")[0].kill(), 8: other.kill}

    def sabotage(request):
        blows.pop(len(server.to("seer")), lambda: None)()
        return seer(request)

    server.models["seer"] = sabotage
    assert hosted_run("spread", ray=cluster.address, concurrency=1).complete
    assert not blows
    assert "Lost one of the decoding workers" in caplog.text
    assert not capfd.readouterr().out
    assert len(server.to("seer")) == len(rows("spread"))
    hosted_run("alone")
    assert results("spread") == results("alone")


def test_local_keeps_to_loopback_and_leaves_no_process_after_ctrl_c(
    ray_home, items, server, anchor
):
    asked, go_on = threading.Event(), threading.Event()

    def held(request):
        asked.set()
        go_on.wait()
        return seer(request)

    server.models["seer"] = held
    command = [sys.executable, "-c", "from anchor_av.cli import main; main()", *RUN]
    with subprocess.Popen([*command, "--ray", "local"], stderr=subprocess.PIPE, text=True) as run:
        try:
            eventually(lambda: asked.is_set() or run.poll() is not None)
            family = descendants(run.pid)
            commands, addresses = survey([psutil.Process(run.pid), *family])
            run.send_signal(signal.SIGINT)
            assert any("Stopping" in line for line in run.stderr)
            go_on.set()
            last_words = run.communicate(timeout=180)[1]
        finally:
            go_on.set()
            run.kill()
    eventually(lambda: not any(map(is_running, family)))
    assert "raylet" in commands
    assert "dashboard.py" not in commands
    assert {address.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}
    assert "Traceback" not in last_words
    assert anchor(*RUN).status == 0
    assert len(server.requests) == len(rows())


def survey(processes):
    """Their command lines, and both ends of all their sockets."""
    commands, addresses = "", set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            commands += " ".join(process.cmdline())
            lines = process.net_connections()
            addresses |= {end.ip for line in lines for end in (line.laddr, line.raddr) if end}
    return commands, addresses
