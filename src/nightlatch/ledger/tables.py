"""The tables as they stand after the newest migration."""

import sqlalchemy as sa

REVISION = "0001"

metadata = sa.MetaData()

events = sa.Table(
    "events",
    metadata,
    sa.Column(
        "seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True, autoincrement=False
    ),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("workspace", sa.Text, nullable=False),
    sa.Column("run", sa.Text, nullable=False),
    sa.Column("subject", sa.Text),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("mac", sa.Text, nullable=False),
    sa.Index("events_by_id", "id", unique=True),
    sa.Index("events_by_run", "run", "kind", "seq"),
    # Most events have no subject, and each index that they skip is one page less to write.
    sa.Index(
        "events_by_subject",
        "subject",
        "seq",
        sqlite_where=sa.text("subject IS NOT NULL"),
        postgresql_where=sa.text("subject IS NOT NULL"),
    ),
)

payloads = sa.Table(
    "payloads",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("expires", sa.Double, nullable=False),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
    sa.Index("payloads_by_expiry", "expires"),
)

subjects = sa.Table(
    "subjects",
    metadata,
    sa.Column("workspace", sa.Text, primary_key=True),
    sa.Column("topic", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("run", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("opened", sa.BigInteger, nullable=False),
    sa.Column("opened_at", sa.Double, nullable=False),
    sa.Column("latest", sa.BigInteger, nullable=False),
    sa.Column("latest_at", sa.Double, nullable=False),
    sa.Index("subjects_by_status", "workspace", "topic", "status"),
    sa.Index("subjects_by_run", "workspace", "topic", "run"),
    sa.Index("subjects_by_fingerprint", "workspace", "topic", "fingerprint"),
    sa.Index("subjects_by_latest", "workspace", "topic", "latest"),
)

# Each row holds the running total, so the sum over any window is two look-ups.
spending = sa.Table(
    "spending",
    metadata,
    sa.Column("workspace", sa.Text, primary_key=True),
    sa.Column("meter", sa.Text, primary_key=True),
    sa.Column("at", sa.Double, primary_key=True),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("total", sa.Text, nullable=False),
    sqlite_with_rowid=False,
)
