"""The store's database in PostgreSQL, which many replicas can share."""

from agentshelf.storage.postgres.database import PostgresDatabase

__all__ = ["PostgresDatabase"]
