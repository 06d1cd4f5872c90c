from logsearch.search.query import Query
from logsearch.search.scan import matches
from logsearch.search.sweep import sweep


def test_finds_what_a_plain_search_finds(archive_of):
    filler = "".join(f"step {n} is fine\n" for n in range(30_000))
    archive = archive_of({"a.log": f"red fox\n{filler}fox\nred\nKeyError: 7\n{filler}", "b.log": "blue 7\n"})
    with archive._snapshot() as snapshot:
        for queries in (["red fox", "*Error:", "blue", "absent"], ["7", "red"]):
            found = [
                [
                    (block.place.file.id, block.lines)
                    for block in search(snapshot, Query(queries), snapshot.runs())
                ]
                for search in (sweep, matches)
            ]
            assert found[0] == found[1] != []
