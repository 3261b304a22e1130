"""The accounts of an MLflow server that asks for passwords."""

from pathlib import Path

from mlflow.server.auth.sqlalchemy_store import SqlAlchemyStore

from minefire.core.files import write_atomically


def set_up_accounts(folder: Path, admin: tuple[str, str], reader: tuple[str, str | None]) -> Path:
    """Gives both accounts these passwords, and returns the server's settings file.

    MLflow itself takes the admin's password on its first start only, so a changed one would lock us out.
    """
    database = folder / "accounts.db"
    database.touch(mode=0o600)
    store = SqlAlchemyStore()
    store.init_db(f"sqlite:///{database}")
    for (name, password), is_admin in ((admin, True), (reader, False)):
        if password and store.has_user(name):
            store.update_user(name, password, is_admin)
        elif password:
            store.create_user(name, password, is_admin)
        elif store.has_user(name):
            store.delete_user(name)
    lines = [
        "[mlflow]",
        "default_permission = READ",
        f"database_uri = sqlite:///{database}".replace("%", "%%"),
        f"admin_username = {admin[0]}",
        "auth_cache_ttl_seconds = 60",  # Without it, every request pays for a password hash.
    ]
    write_atomically(folder / "accounts.ini", "\n".join(lines) + "\n")
    return folder / "accounts.ini"
