"""Searches with Apache Lucene, once with a query as it was typed and once with its expansion.

    python examples/lucene_search.py
    python examples/lucene_search.py --documents articles.txt "pasword reset" "late parcels"

It needs Java 25, and Maven to fetch Lucene. By default it searches Python's docstrings.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from stdlib_text import paragraphs

from streamw2v import Word2Vec

HERE = Path(__file__).resolve().parent
VERSION = "10.6.1"
QUERIES = ["tempory directries", "sorting dictionaries", "decompresing archives"]


def lucene_jar():
    jar = HERE.parent / ".cache" / f"lucene-core-{VERSION}.jar"
    if not jar.exists():
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:copy"
        artifact = f"-Dartifact=org.apache.lucene:lucene-core:{VERSION}"
        command = ["mvn", "-q", "-B", goal, artifact, f"-DoutputDirectory={jar.parent}"]
        subprocess.run(command, check=True)
    return jar


def lucene(documents, queries, top):
    """The best documents for each query, which is a list of terms with their weights."""
    requests = "".join("\t".join(f"{t}\t{w}" for t, w in query) + "\n" for query in queries)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(document + "\n" for document in documents)
        file.flush()
        command = ["java", "-cp", lucene_jar(), HERE / "LuceneSearch.java", file.name, str(top)]
        answers = subprocess.check_output(command, input=requests, encoding="utf-8")
    return [[documents[int(number)] for number in line.split()] for line in answers.splitlines()]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("queries", nargs="*", default=QUERIES)
    parser.add_argument("--documents", type=Path, help="a UTF-8 file with one on each line")
    args = parser.parse_args()
    lines = args.documents.read_text("utf-8-sig").splitlines() if args.documents else paragraphs()
    documents = list(dict.fromkeys(lines))
    model = Word2Vec(documents)

    queries = []
    for text in args.queries:
        queries.append([(word, 1) for word in text.split()])
        queries.append([(term.term, term.weight) for term in model.expand(text).terms])
    for query, found in zip(queries, lucene(documents, queries, top=3), strict=True):
        print(", ".join(f"{term} {weight:.2g}" for term, weight in query[:8]))
        for document in found or ["(no results)"]:
            print(f"    {document[:96]}")


if __name__ == "__main__":
    main()
