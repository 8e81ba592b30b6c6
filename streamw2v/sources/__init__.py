"""Stdin, files and Kafka: blocks of raw records, each with the position after it."""
