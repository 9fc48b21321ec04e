"""Readers for published datasets, as they are downloaded."""
