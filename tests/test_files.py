import pytest

from anchor_av.files import replacing, replacing_path


def test_a_file_keeps_its_old_content_until_the_new_is_whole(tmp_path):
    (path := tmp_path / "clip").write_text("old")
    with replacing_path(path, tmp_path / "clip.part") as temporary:
        temporary.write_text("new")
        assert (temporary.name, path.read_text()) == ("clip.part", "old")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("clip", "new")]


def test_an_interrupted_write_leaves_only_the_old_file(tmp_path):
    (path := tmp_path / "items").write_text("old")

    def interrupted():
        with replacing(path) as file:
            file.write(b"ne")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("items", "old")]
