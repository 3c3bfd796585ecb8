from support.interface import interface, pinned


def test_the_public_interface_is_the_pinned_one():
    found = interface()
    assert sorted(pinned() - found) == [], "A release has these, so they must stay."
    assert sorted(found - pinned()) == [], "If these are to be public, run `make reference`."
