"""tantivy used the obvious way: a stored document per line, added from Python."""

import os
import re
import sys

import tantivy

HEAP_PER_THREAD = 128 << 20


def _schema(index_option: str = "basic") -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    # No positions: none of the queries needs them, and they would cost time and space.
    builder.add_text_field("text", stored=True, index_option=index_option)
    builder.add_unsigned_field("file", stored=True)
    builder.add_unsigned_field("line", stored=True)
    return builder.build()


def index(store: str, files: list[str], index_option: str = "basic") -> None:
    threads = min(len(os.sched_getaffinity(0)), 8)  # tantivy's own limit
    writer = tantivy.Index(_schema(index_option), store).writer(HEAP_PER_THREAD * threads, threads)
    for number, path in enumerate(files):
        with open(path, encoding="utf-8", errors="replace", newline="\n") as file:
            for line, text in enumerate(file, 1):
                document = tantivy.Document()
                document.add_text("text", text)
                document.add_unsigned("file", number)
                document.add_unsigned("line", line)
                writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()
    with open(f"{store}/files.txt", "w") as listing:
        listing.write("\n".join(files))


def search(store: str, pattern: str, literal: str, words: list[str]) -> None:
    with open(f"{store}/files.txt") as listing:
        files = listing.read().splitlines()
    schema, searcher = _schema(), tantivy.Index.open(store).searcher()
    query = tantivy.Query.boolean_query(
        [(tantivy.Occur.Must, tantivy.Query.term_query(schema, "text", word, "basic")) for word in words]
    )
    matches = re.compile(pattern, re.IGNORECASE | re.ASCII).search
    limit = 1000
    while len(hits := searcher.search(query, limit, count=False).hits) == limit:
        limit *= 32
    for _, address in sorted(hits, key=lambda hit: (hit[1].segment_ord, hit[1].doc)):
        document = searcher.doc(address)
        if matches(text := document["text"][0].removesuffix("\n")):
            sys.stdout.write(f"{files[document['file'][0]]}:{document['line'][0]}:{text}\n")
