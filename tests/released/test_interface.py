from support.interface import documented, existing, pinned


def test_all_that_a_release_showed_is_still_there():
    assert sorted(pinned() - existing()) == []


def test_all_that_the_docs_show_is_pinned():
    assert sorted(documented() - pinned()) == [], "Run `make reference`."
