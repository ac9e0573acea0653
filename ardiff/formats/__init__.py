"""Migrations: what an earlier release stored, in the terms of this one. Each kind of file has a module."""
