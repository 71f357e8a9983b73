"""`nightlatch ledger`: its head, its backups, and its move to a team's database."""

import os
from pathlib import Path
from typing import Annotated

import typer

from nightlatch.cli.terminal import Json, counted, hint, print_json, say
from nightlatch.cli.workspace import open_chain
from nightlatch.model.errors import NightlatchError, Refusal

app = typer.Typer(
    no_args_is_help=True, help="Export the ledger's head, back it up, or import it into a team's."
)


@app.command()
def head(as_json: Json = False) -> None:
    """Print the end of the chain. Keep it elsewhere, for `verify --head`."""
    from nightlatch.ledger.stores import URL_VARIABLE

    chain = open_chain()
    with chain.transaction():
        end = chain.end()
    if not end.seq:  # every ledger has that head, so a nightly export of it would prove nothing
        raise NightlatchError(
            f"The ledger at {chain.database.place} is empty, so it has no head to keep. "
            f"Check NIGHTLATCH_HOME, or for a team {URL_VARIABLE}."
        )
    if as_json:
        print_json({"head": str(end), "events": end.seq})
    else:
        print(end)


@app.command()
def backup(folder: Annotated[Path, typer.Argument(help="A new or empty folder.")]) -> None:
    """Copy this machine's ledger with its key and head, even while agents work."""
    from nightlatch.ledger.backups import back_up, existing_chain
    from nightlatch.ledger.integrity import verify
    from nightlatch.ledger.stores import URL_VARIABLE
    from nightlatch.model.places import state_folder

    if os.environ.get(URL_VARIABLE, "").strip():
        raise NightlatchError(f'Back up a team\'s ledger with `pg_dump --format=custom "${URL_VARIABLE}"`.')
    found = verify(back_up(existing_chain(state_folder()), folder.resolve()))
    if found.faults:
        raise Refusal(
            "\n".join((f"The ledger was copied to {folder}, but it does not verify.", *found.faults))
        )
    say(f"Copied {counted(found.events, 'event')} to {folder}, ending in {found.head}.")
    hint("The copy holds the ledger's key. Keep it as you would a password.")


@app.command("import")
def import_() -> None:
    """Copy this machine's history into the empty database that NIGHTLATCH_DATABASE_URL names."""
    from nightlatch.approvals.members import Members
    from nightlatch.ledger import importing
    from nightlatch.ledger.backups import existing_chain
    from nightlatch.ledger.ledger import Ledger
    from nightlatch.ledger.projects import PROJECT_VARIABLE
    from nightlatch.ledger.stores import URL_VARIABLE
    from nightlatch.model.people import TOKEN_VARIABLE, acting_as
    from nightlatch.model.places import find_workspace, state_folder

    if not os.environ.get(URL_VARIABLE, "").strip():
        raise NightlatchError(f"Set {URL_VARIABLE} to the database that is to take the history.")
    source, target = existing_chain(state_folder()), open_chain()
    if importing.is_imported(source, target):
        importing.retire(source, target)  # an import may have been cut off just after its commit
        say(f"This history is in {target.database.place} already.")
        return
    workspace = importing.main_workspace(source, str(find_workspace(Path.cwd()) or ""))
    members = Members(Ledger(source, workspace))  # the empty database has nobody to sign in
    bearer = members.bearer_of(os.environ.get(TOKEN_VARIABLE, ""))
    with acting_as(bearer.name if bearer else ""):
        members.require_owner("import the ledger")
        done = importing.import_history(source, target, workspace)
    say(f"Imported {counted(done.events, 'event')} into {target.database.place}, and they verify.")
    say(f"The history of {done.workspace} is the project `{done.project}`.")
    hint(f"From now on, agents and commands on this machine need {URL_VARIABLE}.")
    if done.others:
        say(f"Reach each of the others from its own folder, or by setting {PROJECT_VARIABLE} to its path:")
        for other in done.others:
            hint(other)
