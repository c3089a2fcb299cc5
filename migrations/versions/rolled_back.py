"""Versions remember a rollback, and a model with a version keeps only settings that have been trained.

A model's row used to keep new settings after a cancelled or failed training, and after a rollback.
"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("versions", sa.Column("rolled_back", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("models", sa.Column("pinned", sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute("UPDATE models SET pinned = (serving IS NOT NULL AND pending_version IS NOT NULL)")
    op.execute(
        "UPDATE versions SET rolled_back = true WHERE number > "
        "(SELECT coalesce(pending_version, serving) FROM models WHERE id = versions.model_id AND serving IS NOT NULL)"
    )
    with op.batch_alter_table("models", table_kwargs={"sqlite_autoincrement": True}) as table:
        table.drop_column("pending_version")
    _follow_current_versions(op.get_bind())


def _follow_current_versions(connection: sa.Connection) -> None:
    current = """
        SELECT m.id AS model, v.id AS version, v.settings, d.id AS dataset, d.name, d.values_received
        FROM models m JOIN versions v ON v.model_id = m.id JOIN datasets d ON d.id = v.dataset_id
        WHERE m.serving IS NOT NULL AND v.number = coalesce(
            (SELECT max(number) FROM versions WHERE model_id = m.id AND m.pinned AND NOT rolled_back), m.serving)
    """
    follow = """
        UPDATE models SET settings = (SELECT settings FROM versions WHERE id = :version), dataset_id = :dataset,
            values_at_training = CASE WHEN dataset_id = :dataset THEN values_at_training ELSE :values_received END
        WHERE id = :model
    """
    scheduled = """
        SELECT id, arguments FROM jobs
        WHERE model_id = :model AND "trigger" = 'schedule' AND status IN ('queued', 'running')
    """
    cancel = """
        UPDATE jobs SET status = 'cancelled', finished_at = created_at, lease = NULL, held_until = NULL,
            error = 'Its settings had been cancelled, had failed or had been rolled back.'
        WHERE id = :id
    """
    for found in connection.execute(sa.text(current).columns(settings=sa.JSON)).all():
        row = found._asdict()
        connection.execute(sa.text(follow), row)
        for job, arguments in connection.execute(sa.text(scheduled).columns(arguments=sa.JSON), row).all():
            if (arguments["dataset"], arguments["settings"]) != (row["name"], row["settings"]):
                connection.execute(sa.text(cancel), {"id": job})
