"""The read side: neighbours, text vectors, expansion and evaluation."""
