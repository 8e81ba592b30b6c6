"""The C toolkit's programs, and gensim's names."""
