from logsearch.formats import compiling
from logsearch.formats.files import built_in
from logsearch.kernels.runtime import cache


def test_the_grammar_that_was_built_with_the_package_serves_those_very_formats_alone(tmp_path, monkeypatch):
    name, data = compiling.grammar_to_ship()
    (tmp_path / name).write_bytes(cache.sealed(data))
    monkeypatch.setattr(cache, "SHIPPED", str(tmp_path))
    expected, uncached = compiling._compiled(built_in()), compiling.compile_formats.__wrapped__
    monkeypatch.setattr(compiling, "_compiled", lambda files: "compiled")
    assert uncached(built_in()) == expected
    first, *others = built_in()
    for changed in first._replace(data=first.data + b"\n"), first._replace(path="other.toml"):
        assert uncached((changed, *others)) == "compiled"
    assert uncached((*others, first)) == "compiled"
    monkeypatch.setattr(cache, "source_digest", lambda: b"edited")
    assert uncached(built_in()) == "compiled"
