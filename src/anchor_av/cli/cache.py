"""The command on the cache."""

from typing import Annotated

import typer


def cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Empty it. Runs keep their replies.")
    ] = False,
) -> None:
    """Show or clear the cache of frames, sound and transcripts.

    ANCHOR_CACHE sets its folder, and ANCHOR_CACHE_GB its limit.
    """
    from rich.filesize import decimal

    from anchor_av.cli.printing import print_error, say
    from anchor_av.workflows.caching import cache_usage, clear_cache

    usage = clear_cache() if clear else cache_usage()
    say(f"Folder: {usage.folder}")
    for kind, size in sorted(usage.bytes_by_kind.items()):
        count = usage.entries_by_kind[kind]
        say(f"  {kind:<12}{decimal(size):>10}  {count:,} {'entry' if count == 1 else 'entries'}")
    say(f"Used: {decimal(usage.total_bytes)} of {decimal(usage.limit_bytes)}")
    if clear and usage.total_bytes:
        print_error("Some entries are left. Check the folder's permissions, or let runs end first.")
        raise typer.Exit(1)
