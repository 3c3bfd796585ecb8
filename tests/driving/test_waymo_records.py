import gzip
import io
import json
import math
import struct
import tarfile

import cv2
import numpy as np
import pytest
from PIL import Image

from anchor_av import driving
from anchor_av.driving.data import importing, panorama, unpacking
from anchor_av.driving.data.folders import read_samples
from anchor_av.driving.data.layout import find_frames
from anchor_av.driving.data.waymo import checksum, wrap_record
from anchor_av.driving.records import Calibration, DrivingFrame, States

WIDTH, HEIGHT = 24, 26
YAWS = {"FRONT": 0, "FRONT_LEFT": 40, "FRONT_RIGHT": -40}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def nested(number, *parts):
    return varint(number << 3 | 2) + varint(len(b"".join(parts))) + b"".join(parts)


def whole(number, value):
    return varint(number << 3) + varint(value)


def singly(number, values, code="d"):
    tag = varint(number << 3 | (1 if code == "d" else 5))
    return b"".join(tag + struct.pack(f"<{code}", value) for value in values)


def packed(number, values, code="f"):
    return nested(number, struct.pack(f"<{len(values)}{code}", *values))


def fields_of(message):
    """Each field's values, read from the wire by hand."""
    stream, found = io.BytesIO(message), {}

    def number():
        byte = stream.read(1)[0]
        return byte if byte < 128 else byte & 127 | number() << 7

    while stream.tell() < len(message):
        tag, value = number(), number()
        found.setdefault(tag >> 3, []).append(stream.read(value) if tag & 7 == 2 else value)
    return found


def calibration(name, scale=1, distortion=(0,) * 5):
    cos, sin = math.cos(math.radians(YAWS[name])), math.sin(math.radians(YAWS[name]))
    return Calibration(
        intrinsic=(28 * scale, 29 * scale, 11.6 * scale, 15.3 * scale, *distortion),
        extrinsic=(cos, -sin, 0, 1.5, sin, cos, 0, 0, 0, 0, 1, 2, 0, 0, 0, 1),
    )


def record(name, intent=1, speed=4.0, rated=False, cameras=3):
    """FRONT is red, FRONT_LEFT green and FRONT_RIGHT blue. Both forms of a list occur."""
    context, images = [nested(1, name.encode())], []
    for number, camera in enumerate(list(YAWS)[:cameras], 1):
        jpeg, known = io.BytesIO(), calibration(camera)
        Image.new("RGB", (WIDTH, HEIGHT), ("red", "lime", "blue")[number - 1]).save(jpeg, "JPEG")
        extrinsic = nested(3, packed(1, known.extrinsic, "d"))
        context.append(nested(2, whole(1, number), singly(2, known.intrinsic), extrinsic))
        images.append(nested(4, whole(1, number), nested(2, jpeg.getvalue()), nested(3, b"")))
    rear = nested(4, whole(1, 7), nested(2, b"never decoded"))
    past = packed(1, range(-15, 1)), singly(2, [0] * 16, "f"), packed(4, [speed] * 16)
    rating = (packed(1, [1, 2]), packed(2, [0, 0.5]), singly(8, [7.5], "f"))
    return (
        nested(1, nested(1, *context), whole(2, 12345), *images, rear)
        + nested(5, packed(1, range(1, 21)), packed(2, [0.25] * 20))
        + nested(6, *past, packed(5, [0] * 16))
        + whole(7, intent)
        + nested(8, *(rating if rated else [singly(8, [-1], "f")]))
        + nested(99, b"unknown")
    )


def shard(path, *payloads):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(b"".join(map(wrap_record, payloads)))
    return path


def contents(root):
    return {str(f.relative_to(root)): f.read_bytes() for f in root.rglob("[!.]*") if f.is_file()}


# The vectors of RFC 3720, and the usual check value.
@pytest.mark.parametrize(
    ("data", "crc"),
    [(bytes(32), 0x8A9136AA), (b"\xff" * 32, 0x62A8AB43), (b"123456789", 0xE3069283)],
)
def test_the_checksum_is_a_masked_crc32c(data, crc):
    bits = f"{crc:032b}"
    assert checksum(data) == (int(bits[-15:] + bits[:-15], 2) + 0xA282EAD8) % 2**32
    length = struct.pack("<Q", len(data))
    checks = [struct.pack("<I", checksum(part)) for part in (length, data)]
    assert wrap_record(data) == length + checks[0] + data + checks[1]


def test_a_message_encoded_by_hand_becomes_a_frame_folder(tmp_path, anchor):
    shard(tmp_path / "in/val.tfrecord-0", record("a-b-149", 2, rated=True), record("a-b-9", 0))
    (tmp_path / "in/val_sequence_name_to_scenario_cluster.json").write_text('{"a-b": "Cut_ins"}')
    assert anchor("drive", "import", tmp_path / "in", "-o", tmp_path / "out").status == 0
    (early, sample), problems = read_samples(tmp_path / "out")
    frame = sample.frame
    assert problems == []
    assert sample.picture == tmp_path / "out/p1--waymo/a-b/a-b-149/panorama_geo.png"
    assert (early.frame.intent, early.frame.rated) == ("UNKNOWN", ())
    assert (frame.intent, frame.cluster, frame.lateral) == ("GO_LEFT", "Cut_ins", None)
    assert (frame.past.positions[0], frame.future.positions[-1]) == ((-15, 0), (20, 0.25))
    assert [(one.points, one.score) for one in frame.rated] == [(((1, 0), (2, 0.5)), 7.5)]
    assert frame.calibrations == {name: calibration(name) for name in YAWS}
    assert np.array(Image.open(sample.picture))[15, [3, 36, 68]].argmax(1).tolist() == [1, 0, 2]
    rated = tmp_path / "out/rater_feedback_frames"
    assert find_frames(rated) == [rated / "a-b-149"]
    assert json.loads((rated / "rfs_index.json").read_text())["count"] == 1


@pytest.mark.parametrize(
    ("damage", "kept", "message"),
    [
        (lambda b, n: b[: n + 40] + b"?" + b[n + 41 :], "13", "at byte {n}, the record fails its"),
        (lambda b, n: b[:n] + b"\xff\xff" + b[n + 2 :], "1", "at byte {n}, a record's length"),
        (lambda b, n: b[: 2 * n - 5], "1", "at byte {n}, the file ends 5 bytes short"),
        (lambda b, n: b[: n + 3], "1", "at byte {n}, the file ends within"),
        (lambda b, n: gzip.compress(b), "", "is compressed"),
        (lambda b, n: b"", "", "the file is empty"),
        (
            lambda b, n: wrap_record(b"\xff\xff") + b,
            "123",
            "at byte 0, the record is not an E2EDFrame",
        ),
        (
            lambda b, n: wrap_record(record("../s-4")) + b,
            "123",
            "not a scene, a hyphen and a frame",
        ),
        (
            lambda b, n: wrap_record(record("s-4", cameras=2)) + b,
            "123",
            "calibration of FRONT_RIGHT",
        ),
    ],
)
def test_damage_is_reported_with_its_place_and_sound_records_are_kept(
    tmp_path, damage, kept, message
):
    path = shard(tmp_path / "t.tfrecord", *(record(f"s-{n}") for n in "123"))
    length = path.stat().st_size // 3
    path.write_bytes(damage(path.read_bytes(), length))
    [problem] = driving.import_records(path, tmp_path / "out").problems
    assert problem.file == str(path)
    assert message.format(n=length) in problem.message
    assert "".join(sorted(f.parent.name[-1] for f in tmp_path.rglob("frame.json"))) == kept


def test_partitions_are_the_same_with_more_workers_and_after_an_interruption(tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "SCENES_PER_PARTITION", 2)
    names = [[f"e-{n}" for n in range(9)] + ["c-1"], ["d-1", "c-2", "a-1"], ["b-1", "d-1"]]
    shards = [shard(tmp_path / f"in/t.tfrecord-{i}", *map(record, n)) for i, n in enumerate(names)]
    done = driving.import_records(shards[::-1], tmp_path / "two", workers=2)
    assert (done.scenes, done.written, done.kept) == (5, 14, 0)
    assert "1 of its frames came before, such as d-1" in done.problems[0].message
    homes = {scene.name: scene.parent.name[1] for scene in tmp_path.glob("two/p*/*")}
    assert homes == {"e": "1", "c": "1", "d": "2", "a": "2", "b": "3"}
    made, real = [], unpacking.panorama_of

    def counted(frame, images):
        made.append(frame.name)
        if len(made) == 12:
            raise KeyboardInterrupt
        return real(frame, images)

    monkeypatch.setattr(unpacking, "panorama_of", counted)
    panorama._maps.cache_clear()
    with pytest.raises(KeyboardInterrupt):
        driving.import_records(shards, tmp_path / "one", workers=1)
    driving.import_records(shards, tmp_path / "one", workers=1)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert made.count("e-0") == 1
    assert panorama._maps.cache_info().misses == 1


def test_a_folder_of_annotations_gets_its_panoramas_and_is_not_changed(tmp_path):
    folder = tmp_path / "out/p7--theirs/s/s-1"
    folder.mkdir(parents=True)
    (folder / "panorama_geo.json").write_text('{ "reason":  "mine" }')
    path = shard(tmp_path / "t.tfrecord", record("s-1"), record("t-1"))
    assert driving.import_records(path, tmp_path / "out").written == 2
    samples, _ = read_samples(tmp_path / "out")
    assert [s.picture.parts[-4] for s in samples] == ["p7--theirs", "p8--waymo"]
    assert (folder / "panorama_geo.json").read_text() == '{ "reason":  "mine" }'
    assert driving.import_records(path, tmp_path / "out").kept == 2


def test_slow_frames_get_the_next_anchors_intent_beside_the_logged_one(tmp_path):
    log = [(1, 0.0)] + [(3, 2.0)] * 4 + [(2, 1.0)] * 5 + [(1, 0.9)]
    records = [record(f"s-{n}", intent, speed) for n, (intent, speed) in enumerate(log)]
    driving.import_records(shard(tmp_path / "t.tfrecord", *records[::-1]), tmp_path / "out")
    frames = [sample.frame for sample in read_samples(tmp_path / "out")[0]]
    assert [frame.intent_corrected for frame in frames] == ["GO_LEFT", *[None] * 9, "GO_LEFT"]
    assert frames[0].intent == "GO_STRAIGHT"


def test_the_panorama_matches_a_reprojection_of_each_pixel_by_opencv():
    """Each picture holds its own coordinates, so a pixel tells where it was taken from."""
    cameras = {name: calibration(name, 2, (-0.1, 0.03, 0.004, -0.006, 0.01)) for name in YAWS}
    u, v = np.meshgrid(np.arange(2 * WIDTH), np.arange(2 * HEIGHT))
    pictures = {
        name: np.dstack([5 * u, 5 * v, 0 * u + 80 * number]).astype(np.uint8)
        for number, name in enumerate(YAWS, 1)
    }
    expected = np.zeros((2 * HEIGHT, 6 * WIDTH, 3))
    for row, column in np.ndindex(expected.shape[:2]):
        ray, best = np.array([1, (3 * WIDTH - column) / 56, (30.6 - row) / 56]), 0
        for number, camera in enumerate(cameras.values(), 1):
            f_u, f_v, c_u, c_v, *lens = camera.intrinsic
            x, y, z = np.reshape(camera.extrinsic, (4, 4))[:3, :3].T @ ray
            if x > best and 0 <= c_u - f_u * y / x <= 47 and 0 <= c_v - f_v * z / x <= 51:
                matrix, still = np.array([[f_u, 0, c_u], [0, f_v, c_v], [0, 0, 1]]), np.zeros(3)
                seen, _ = cv2.projectPoints(
                    np.array([[-y, -z, x]]), still, still, matrix, np.array(lens)
                )
                expected[row, column], best = (*5 * seen.ravel(), 80 * number), x
    assert set(expected[..., 2].ravel()) == {0, 80, 160, 240}
    assert np.abs(panorama.stitch(pictures, cameras) - expected).max() < 0.7


def test_points_are_projected_from_where_the_front_camera_is():
    frame = DrivingFrame(
        scene_id="s", frame_id="1", past=States(), calibrations={"FRONT": calibration("FRONT")}
    )
    pixels = panorama.project([(15.5, 1, 0), (1, 0, 0)], frame, (72, 26))
    assert pixels[0] == pytest.approx((36 - 2, 15.3 + 4))
    assert np.isnan(pixels[1]).all()


def test_a_submission_has_waymos_fields_and_never_hides_a_missing_trajectory(
    tmp_path, anchor, server
):
    path = shard(tmp_path / "t.tfrecord", record("s-1"), record("t-1", intent=2), record("u-1"))
    driving.import_records(path, tmp_path / "data")
    straight = "<traj>[4, 0], [8, 0], [12, 0], [16, 0], [20, 0]</traj>"
    server.models["m"] = lambda asked: "No." if "GO_LEFT" in asked.text[-400:] else straight
    driving.predict(tmp_path / "data", "openai/m", tmp_path / "run")
    out = tmp_path / "mine.tar.gz"
    command = ["drive", "submit", tmp_path / "run", "-o", out, "--method", "Mine"]

    def submit(*more, account="a@example.org", size="8b"):
        return anchor(*command, "--account", account, "--parameters", size, *more)

    def part():
        with tarfile.open(out) as archive:
            assert archive.getnames() == ["mine/part0"]
            fields = fields_of(archive.extractfile("mine/part0").read())
        frames = [fields_of(one) for one in fields.pop(1)]
        return fields, {f[1][0]: struct.unpack("<20f", fields_of(f[2][0])[1][0]) for f in frames}

    assert "--no-public-models" in submit().err
    refused = submit("--no-public-models", account="me", size="1.5B").err
    assert "--account is" in refused
    assert "--parameters is" in refused
    assert "no trajectory for 1 of 3 frames, such as t-1" in submit("--no-public-models").err
    assert not out.exists()
    done = submit("--no-public-models", "--missing", "zeros")
    assert (done.status, "standing still: 1" in done.err) == (1, True)
    fields, xs = part()
    assert (fields[11], xs[b"t-1"]) == ([0], (0,) * 20)
    assert xs[b"s-1"] == pytest.approx(range(1, 21))
    assert submit("--no-public-models", "--missing", "omit").status == 1
    assert list(part()[1]) == [b"s-1", b"u-1"]
    (tmp_path / "frames.json").write_text('{"u": 1}')
    named = ["--public-model", "Q", "--author", "A", "--affiliation", "F", "--description", "D"]
    assert (
        submit(*named, "--link", "https://example.org", "--frames", tmp_path / "frames.json").status
        == 0
    )
    fields, xs = part()
    assert list(xs) == [b"u-1"]
    assert {number: value for number, [value] in fields.items()} == {
        2: 1, 3: b"a@example.org", 4: b"Mine", 5: b"A", 6: b"F", 7: b"D",
        8: b"https://example.org", 11: 1, 12: b"8B", 13: b"Q",
    }  # fmt: skip
