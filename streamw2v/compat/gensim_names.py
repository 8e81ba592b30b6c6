"""What takes the place of each of gensim's names, from versions 3 and 4, that is not offered."""

from collections.abc import Mapping
from typing import Any

from streamw2v.errors import UsageError


def _table(names_by_advice: Mapping[str, str]) -> dict[str, str]:
    return {name: advice for advice, names in names_by_advice.items() for name in names.split()}


_EVALUATE = "accuracy evaluate_word_analogies evaluate_word_pairs"
_EVALUATE += " log_accuracy log_evaluate_word_pairs"
_HISTORY = {"use the streamw2v logger, or `streamw2v info`": "lifecycle_events add_lifecycle_event"}
_PRETRAINED = "start with Word2Vec(init_from=path), which goes on from a word2vec file"

OF_VECTORS = _table({
    **_HISTORY,
    "use key_to_index, or get_vecattr(word, 'count') for a count": "vocab expandos",
    "use index_to_key": "index2word index2entity",
    "use vectors": "syn0",
    "use get_vector(word)": "word_vec",
    "use len(wv)": "next_index",
    "use these vectors themselves, without .wv": "wv",
    "leave it out, since queries need no preparation, or use get_normed_vectors()":
        "init_sims fill_norms unit_normalize_all syn0norm vectors_norm",
    "leave it out, since index_to_key is always in that order": "sort_by_descending_frequency",
    "use Vectors.load(directory), which maps the file": "mapfile_path",
    "use evaluate(path), which takes analogies or scored pairs": _EVALUATE,
    "use most_similar(word, topn=None), which gives every word's cosine":
        "closer_than words_closer_than rank relative_cosine_similarity cosine_similarities "
        "similarity_matrix",
    "use doesnt_match(words)": "rank_by_centrality",
    "compare embed(texts), since there is no Doc2Vec": "similarity_unseen_docs",
    "compare embed(texts), or use to_gensim().wmdistance": "wmdistance",
    "give wv.vectors to the embedding layer as its weights": "get_keras_embedding",
    _PRETRAINED: "intersect_word2vec_format",
    "use to_gensim(), whose copy can be changed":
        "add add_vector add_vectors set_vecattr allocate_vecattrs resize_vectors vectors_for_all "
        "vectors_lockf",
})  # fmt: skip

# gensim 3 had these on the model too.
ON_VECTORS = frozenset([
    "doesnt_match", "get_vector", "index_to_key", "key_to_index", "most_similar_cosmul",
    "n_similarity", "save_word2vec_format", "similar_by_key", "similar_by_vector",
    "similar_by_word", "vectors",
])  # fmt: skip

OF_MODEL = {
    **{name: f"on model.wv, {advice}" for name, advice in OF_VECTORS.items() if name != "wv"},
    **{name: f"use model.wv.{name}" for name in ON_VECTORS},
    **_table({
        **_HISTORY,
        "use epochs": "iter",
        "use vector_size": "layer1_size",
        "use max_final_vocab": "max_vocab_size",
        "use min_count": "effective_min_count",
        "use seed": "random hashfxn seeded_vector",
        "use wv.outputs": "syn1neg trainables",
        "use wv.key_to_index and wv.counts": "vocabulary raw_vocab sorted_vocab null_word",
        "use Vectors.load_word2vec_format(path)": "load_word2vec_format",
        "use progress.loss, a running mean for each prediction, taken on new text":
            "get_latest_training_loss running_training_loss compute_loss",
        "use progress.learning_rate": "min_alpha_yet_reached",
        "use progress, which has counters such as tokens_trained": "train_count total_train_time",
        "give callbacks= or callback= to train": "callbacks",
        "keep notes beside the model's directory": "comment",
        "use next(words), or wv.outputs @ wv[word]": "predict_output_word",
        "use embed(texts), since there is no Doc2Vec": "infer_vector dv docvecs",
        "set max_final_vocab, which bounds memory": "estimate_memory",
        "keep model.wv and delete the model": "delete_temporary_training_data clear_sims",
        "use copy.deepcopy(model), or a new Word2Vec": "reset_from reset_weights",
        _PRETRAINED: "intersect_word2vec_format",
        "use train(sentences), which builds the vocabulary, its tables and its weights as it goes":
            "build_vocab_from_freq scan_vocab prepare_vocab scale_vocab finalize_vocab "
            "prepare_weights init_weights update_weights add_null_word create_binary_tree "
            "make_cum_table cum_table syn1",
    }),
}  # fmt: skip

OF_PACKAGE = _table({
    "use Word2Vec(sentences, phrases=True)": "Phrases Phraser FrozenPhrases",
    "use Word2Vec(corpus_file=path)": "LineSentence PathLineSentences Text8Corpus",
    "use Word2Vec, whose most_similar(word, guess=True) goes by spelling": "FastText",
    "use Word2Vec, whose embed(texts) gives a vector for each text": "Doc2Vec TaggedDocument",
    "pass strings to Word2Vec, which has a tokenizer": "simple_preprocess",
    "any object with a method such as on_epoch_end will do": "CallbackAny2Vec",
})  # fmt: skip


OF_QUERIES = _table({
    "use restrict_vocab, or slice the array that topn=None gives": "clip_start clip_end",
    "leave it out, since every search is exact": "indexer",
})  # fmt: skip


def query_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `most_similar`, without those of gensim's that are at their defaults."""
    for name in options.keys() & OF_QUERIES:
        if options[name]:
            raise UsageError(why_missing("most_similar", name, OF_QUERIES))
    return {name: value for name, value in options.items() if name not in OF_QUERIES}


def why_missing(owner: str, name: str, table: Mapping[str, str]) -> str:
    if name in table:
        return f"{owner} does not have gensim's {name}; {table[name]}."
    return f"{owner!r} object has no attribute {name!r}"
