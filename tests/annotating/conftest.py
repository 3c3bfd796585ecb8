from contextlib import ExitStack

import pytest

from anchor_av.studio.items.kind import ITEMS
from anchor_av.studio.items.source import ItemSource, default_workspace
from anchor_av.studio.workspace.indexing import open_indexed
from support.clips import tone, write_clip
from support.pages import page_without_plots  # noqa: F401
from support.studio import write_records


@pytest.fixture
def start(isolated):
    """`start(records)` opens the workspace of a source, as a new start of the studio would."""
    write_clip("clip.mp4", seconds=10, size=(32, 24), sound=tone(10))
    with ExitStack() as stack:

        def opened(records=None, data="items.jsonl", **options):
            stack.close()
            if records is not None:
                write_records(records, data)
            source = ItemSource(data, **options)
            return stack.enter_context(open_indexed(default_workspace(data), ITEMS, source))

        yield opened
