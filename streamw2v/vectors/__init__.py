"""The read side: neighbours, evaluation, import and export."""
