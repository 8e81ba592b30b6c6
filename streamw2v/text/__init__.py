"""Records to tokens: decoding, fields and the tokenizer."""
