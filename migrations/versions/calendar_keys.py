"""The forecast log names its calendar by `Calendar.key`, in place of a repr that any new field would change."""

import ast
import json

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

DEFAULTS = {"timezone": None, "phase": 0, "time_of_day": 0, "day": 1, "workdays": "1111100", "second_day": 15}


def _key(text: str) -> str:
    call = ast.parse(text, mode="eval").body
    assert isinstance(call, ast.Call)
    fields = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
    changed = {name: value for name, value in fields.items() if (name, value) not in DEFAULTS.items()}
    return json.dumps(changed, sort_keys=True, separators=(",", ":"))


def upgrade() -> None:
    connection, releases = op.get_bind(), sa.table("releases", sa.column("calendar", sa.Text))
    if keys := {text: _key(text) for text in connection.scalars(sa.select(releases.c.calendar).distinct())}:
        connection.execute(sa.update(releases).values(calendar=sa.case(keys, value=releases.c.calendar)))
