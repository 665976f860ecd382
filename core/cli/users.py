"""`triscope users`."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from ..errors import UsageError
from ..settings import home
from .output import AsJson, show, show_json, show_table

if TYPE_CHECKING:
    from ..records.accounts import Accounts, Role

users = typer.Typer(help="List, add and change accounts. From the first one on, everyone has to sign in.")
RoleName = Annotated[str, typer.Option("--role", metavar="clinician|researcher|admin")]


def _accounts() -> "Accounts":
    from ..records.accounts import Accounts
    from ..records.database import Database

    return Accounts(Database(home()), "command line")


def _role(name: str) -> "Role":
    from ..records.accounts import Role

    if name.lower() not in list(Role):
        raise UsageError(f"The roles are: {', '.join(Role)}.")
    return Role(name.lower())


def _password() -> str:
    """Never an argument, which other users of the computer could read."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")


@users.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: AsJson = False) -> None:
    if not context.invoked_subcommand:
        listing(as_json)


@users.command("list")
def listing(as_json: AsJson = False) -> None:
    """List the accounts."""
    found = _accounts().users()
    if as_json:
        show_json(list(map(asdict, found)))
    else:
        show_table("Accounts", ("Name", "Full name", "Role", "Signs in"), [each.row() for each in found])


@users.command()
def add(
    name: str,
    role: RoleName = "clinician",
    full_name: Annotated[str, typer.Option(help="As reports name the signer.")] = "",
    oidc: Annotated[bool, typer.Option("--oidc", help="NAME is the provider's subject or verified e-mail.")] = False,
) -> None:
    """Add an account. The password is asked for, or read from standard input."""
    _accounts().add(name, _role(role), None if oidc else _password(), full_name)
    show(f"{name} can sign in.")


@users.command()
def change(
    name: str,
    role: RoleName = "",
    password: Annotated[bool, typer.Option("--password", help="Set a new one.")] = False,
    disabled: Annotated[bool | None, typer.Option("--disable/--enable")] = None,
) -> None:
    """Change an account. This also unlocks it, and signs it out everywhere."""
    _accounts().change(
        name, role=_role(role) if role else None, password=_password() if password else None, disabled=disabled
    )
    show(f"{name} is changed.")
