import json

from rigs.crashing import totals, true_totals, zipf_lines
from streamw2v import Word2Vec


def test_each_run_goes_on_from_the_saved_offsets(broker, topic, tmp_path):
    lines = zipf_lines(600)
    source = {"kafka": broker.address, "topic": topic, "format": "jsonl", "field": "text"}
    for some in (lines[:400], lines[400:]):
        broker.send(topic, [json.dumps({"text": line}).encode() for line in some], (0, 1))
        model = Word2Vec.resume(tmp_path, tokenizer="whitespace", replay=0)
        model.train(**source, until_end=True)
    assert totals(tmp_path) == true_totals(lines)
    model.train(**source, callback=lambda status: status.lag != 0)
    assert model.progress.records_read == 600
