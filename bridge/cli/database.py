"""Moving and backing up the database."""

from contextlib import closing
from pathlib import Path

import click

from bridge.cli.common import config_option
from bridge.config import find_config, load_config
from bridge.store import StoreUnavailable, is_mistyped_url, is_postgres, open_database
from bridge.store.copying import TargetInUse, copy_database


@click.group()
def db() -> None:
    """Move or back up the database."""


@db.command()
@click.argument("source")
@click.argument("target")
@click.option("--config", hidden=True, expose_value=False)  # Every command takes it.
def copy(source: str, target: str) -> None:
    """Copy everything into an empty database. Stop the bridge first.

    Each is the path of a SQLite file, or a postgres:// URL.
    """
    source, target = source.strip(), target.strip()
    if is_mistyped_url(source) or is_mistyped_url(target):
        raise click.ClickException("SOURCE and TARGET must each be a SQLite path or a postgres:// URL.")
    if not is_postgres(source) and not Path(source).is_file():
        raise click.ClickException(f"{source}: no such file.")
    with closing(open_database(source)) as old, closing(open_database(target)) as new:
        try:
            copy_database(old, new, lambda table, rows: click.echo(f"{rows:>12,}  {table}"))
        except TargetInUse as error:
            raise click.ClickException(str(error)) from None
    click.echo("Copied. Point server.database at the target, and never serve from the source again.")


@db.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@config_option
def backup(file: Path, config: str | None) -> None:
    """Take a consistent copy of a running SQLite database."""
    from bridge.store.sqlite import Sqlite

    database = load_config(find_config(config)).server.database
    if is_mistyped_url(database):
        raise click.ClickException("server.database must be the path of a SQLite file.")
    if is_postgres(database):
        raise click.ClickException("This is for SQLite. Use pg_dump, or `db copy` into a SQLite file.")
    if not Path(database).is_file():
        raise click.ClickException(f"{database}: no such file, so there is nothing to back up.")
    if file.exists():
        raise click.ClickException(f"{file} exists already. Choose another name.")
    if not file.parent.is_dir():
        raise click.ClickException(f"{file.parent}: no such folder.")
    unfinished = file.with_name(f"{file.name}.partial")
    try:
        Sqlite(Path(database)).back_up(unfinished)
        unfinished.rename(file)
    except StoreUnavailable as error:
        raise click.ClickException(f"Could not copy {database} to {file}: {error}.") from None
    finally:
        unfinished.unlink(missing_ok=True)
    click.echo(f"Wrote {file} ({file.stat().st_size:,} bytes).")
