"""Questions about text: terms for a search engine, the best records, and the surprising ones."""
