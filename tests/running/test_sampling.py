from itertools import pairwise
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from anchor_av.running.presenting import chunk_windows, frame_moments


@given(st.floats(0, 5000), st.floats(0.01, 7000), st.floats(2, 300))
def test_chunks_tile_the_window_with_no_sliver(start, length, longest):
    chunks = chunk_windows((start, start + length), SimpleNamespace(chunk_seconds=longest))
    assert (chunks[0][0], chunks[-1][1]) == (start, start + length)
    assert all(first[1] == second[0] for first, second in pairwise(chunks))
    assert all(min(1, length) - 1e-5 <= end - begin <= longest + 1e-5 for begin, end in chunks)


@given(st.floats(0, 5000), st.floats(0.01, 119))
def test_a_longer_clip_never_gets_fewer_frames(start, length):
    setup = SimpleNamespace(fps=5, max_frames=60, max_fps=None, as_video=False, exact_frames=False)
    moments = frame_moments((start, start + length), setup)
    assert all(start < moment < start + length for moment in moments)
    assert 4 <= len(moments) <= len(frame_moments((start, start + length + 1), setup)) <= 60
