"""The studio's command."""

import signal
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import anchor_av
from anchor_av.cli import options
from anchor_av.core.errors import SetupError


def studio(
    # Text, because `Path` would take a slash out of "hf://".
    data: Annotated[
        str,
        Argument(
            metavar="DATA_OR_RUN",
            help="Items in any format, a video or a folder of them, a workspace, or a run.",
        ),
    ],
    port: Annotated[int, Option(metavar="N", help="0 takes any free port.")] = 8765,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a token for each person.")
    ] = "127.0.0.1",
    user: Annotated[
        str | None, Option(metavar="NAME", help="Your name; by default your login name.")
    ] = None,
    workspace: Annotated[
        Path | None, Option(metavar="DIR", help="Where edits are kept; by default DATA.studio.")
    ] = None,
    media: options.Media = None,
    format: options.DataFormat = None,
    columns: options.Columns = None,
    blind: Annotated[
        bool, Option("--blind", help="For a run: serve only the rating, with no model or score.")
    ] = False,
    no_browser: Annotated[bool, Option("--no-browser", help="Do not open the page.")] = False,
    tokens: Annotated[
        bool, Option("--tokens", help="Refuse to start unless people have been invited.")
    ] = False,
    public_url: Annotated[
        str | None, Option(metavar="URL", help="What people open, as behind a reverse proxy.")
    ] = None,
    invite: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Print a new personal link, and stop. Repeat for more."),
    ] = None,
    revoke: Annotated[
        list[str] | None, Option(metavar="NAME", help="End a person's access, and stop.")
    ] = None,
    people: Annotated[bool, Option("--people", help="List who has a link, and stop.")] = False,
) -> None:
    """Refine items, or look through a run, in a browser. The source is never written."""
    from anchor_av.running.progress import log
    from anchor_av.studio.serving import Address

    if invite or revoke or people:
        url = Address(host, port, public_url).url
        return _manage(data, workspace, url, invite or [], revoke or [], people)
    running = anchor_av.serve_studio(
        data,
        port=port,
        host=host,
        user=user,
        workspace=workspace,
        media=media,
        format=format,
        columns=options.parse_columns(columns),
        blind=blind,
        tokens=tokens,
        public_url=public_url,
        browser=not no_browser,
    )
    with suppress(KeyboardInterrupt), running:
        # A service manager's request to stop is as good as Ctrl+C.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        log.info("Work is kept in %s. Press Ctrl+C to stop.", running.folder)
        print(running.url, flush=True)
        running.wait()
    return None


def _manage(
    data: str, workspace: Path | None, url: str, invite: list[str], revoke: list[str], show: bool
) -> None:
    from anchor_av.cli.printing import say
    from anchor_av.formats.files.hub import SCHEME
    from anchor_av.formats.files.shards import data_files
    from anchor_av.running.progress import log
    from anchor_av.studio.serving import folder_for
    from anchor_av.studio.workspace.roster import Roster, person_name

    if not (data.startswith(SCHEME) or Path(data).is_dir() or data_files(Path(data))[0].exists()):
        raise SetupError(f"{data} does not exist. Name what the studio serves.")
    roster = Roster(folder_for(data, workspace))
    for name in revoke:
        roster.revoke(name)
        log.info("%s's link no longer works.", name)
    for name in dict.fromkeys(map(person_name, invite)):
        # After the #, which a browser never sends, so that no proxy can log it.
        say(f"{name}  {url}/join#{roster.invite(name)}")
    if invite:
        log.info("Send each person their own link. It cannot be shown again.")
    for name in roster.names() if show else ():
        say(name)
