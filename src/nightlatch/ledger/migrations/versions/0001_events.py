"""Events, their payloads, and the tables derived from them."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "events",
        sa.Column(
            "seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True, autoincrement=False
        ),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        *_texts("kind", "workspace", "run"),
        sa.Column("subject", sa.Text),
        *_texts("status", "body", "mac"),
    )
    op.create_index("events_by_id", "events", ["id"], unique=True)
    seq = sa.text("(seq + 0)")  # `queries` says why
    op.create_index("events_by_run", "events", ["run", "kind", seq])
    # Most events have no subject, and each index that they skip is one page less to write.
    about = sa.text("subject IS NOT NULL")
    op.create_index(
        "events_by_subject", "events", ["subject", seq], sqlite_where=about, postgresql_where=about
    )

    op.create_table(
        "payloads",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("expires", sa.Double, nullable=False),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
    )
    op.create_index("payloads_by_expiry", "payloads", ["expires"])

    op.create_table(
        "subjects",
        *_texts("workspace", "topic", "name", "run", "status", "fingerprint"),
        sa.Column("opened", sa.BigInteger, nullable=False),
        sa.Column("opened_at", sa.Double, nullable=False),
        sa.Column("latest", sa.BigInteger, nullable=False),
        sa.Column("latest_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("workspace", "topic", "name"),
    )
    for column in ("status", "run", "fingerprint", "latest"):
        op.create_index(f"subjects_by_{column}", "subjects", ["workspace", "topic", column])

    # Each row holds the running total, so the sum over any window is two look-ups.
    op.create_table(
        "spending",
        *_texts("workspace", "meter"),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("seq", sa.BigInteger, nullable=False),
        *_texts("total"),
        sa.PrimaryKeyConstraint("workspace", "meter", "at", "seq"),
        sqlite_with_rowid=False,
    )

    # One row, with what SQLite keeps in files beside it.
    if op.get_bind().dialect.name == "postgresql":
        op.create_table(
            "anchor",
            sa.Column("secret", sa.LargeBinary, primary_key=True),
            sa.Column("head", sa.LargeBinary, nullable=False),
        )
