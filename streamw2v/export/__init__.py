"""Vectors for other programs: files, synonym rules and pgvector tables."""
