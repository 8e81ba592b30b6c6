"""gensim as a whole process: gensim_peer.py CORPUS OUT.bin '{"keyword": value}'"""

import json
import sys

from gensim.models import Word2Vec

corpus, out, keywords = sys.argv[1:]
settings = {"sg": 1, "sample": 1e-3, "workers": 2, "epochs": 1} | json.loads(keywords)
model = Word2Vec(corpus_file=corpus, **settings)
model.wv.save_word2vec_format(out, binary=True)
