import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.document.Document;
import org.apache.lucene.document.Field;
import org.apache.lucene.document.StoredField;
import org.apache.lucene.document.TextField;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.search.BooleanClause;
import org.apache.lucene.search.BooleanQuery;
import org.apache.lucene.search.BoostQuery;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.search.Query;
import org.apache.lucene.search.ScoreDoc;
import org.apache.lucene.store.ByteBuffersDirectory;
import org.apache.lucene.util.QueryBuilder;

/**
 * The engine of lucene_search.py. It indexes each line of a file. For each line of stdin, which has
 * terms and weights between tabs, it prints the numbers of the best lines, counted from 0.
 */
void main(String[] args) throws Exception {
  Analyzer analyzer = new StandardAnalyzer();
  var directory = new ByteBuffersDirectory();
  try (var writer = new IndexWriter(directory, new IndexWriterConfig(analyzer))) {
    int number = 0;
    for (String line : Files.readAllLines(Path.of(args[0]))) {
      var document = new Document();
      document.add(new TextField("text", line, Field.Store.NO));
      document.add(new StoredField("number", number++));
      writer.addDocument(document);
    }
  }
  IndexSearcher.setMaxClauseCount(100_000); // a long query has more terms than the usual 1,024
  var searcher = new IndexSearcher(DirectoryReader.open(directory));
  var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
  for (String request; (request = requests.readLine()) != null; ) {
    Query query = query(analyzer, request.split("\t"));
    for (ScoreDoc hit : searcher.search(query, Integer.parseInt(args[1])).scoreDocs) {
      IO.print(searcher.storedFields().document(hit.doc).get("number") + " ");
    }
    IO.println();
  }
}

/** Each term is analyzed as text. No query parser sees it, so it cannot act as syntax. */
Query query(Analyzer analyzer, String[] cells) {
  Map<Query, Float> weights = new LinkedHashMap<>();
  for (int i = 0; i + 1 < cells.length; i += 2) {
    Query term = new QueryBuilder(analyzer).createPhraseQuery("text", cells[i]);
    if (term != null) { // a stemmer may make one term of several, which must count once
      weights.merge(term, Float.parseFloat(cells[i + 1]), Math::max);
    }
  }
  var any = new BooleanQuery.Builder();
  weights.forEach((term, w) -> any.add(new BoostQuery(term, w), BooleanClause.Occur.SHOULD));
  return any.build();
}
