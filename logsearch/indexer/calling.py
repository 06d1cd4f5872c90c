"""What one call of `index` does, and when it holds the index for that."""

import contextlib
from collections.abc import Callable, Collection, Sequence

from logsearch.errors import LogsearchError
from logsearch.indexer.committer import Tally
from logsearch.indexer.indexing import Indexing, Look
from logsearch.indexer.options import Options
from logsearch.indexer.schedule.protocol import Announce, Runner, rate_clock
from logsearch.indexer.sources.listing import is_pipe
from logsearch.indexer.summary import Problem, Summary
from logsearch.store.writer import Writer, open_writer
from logsearch.tuning import rare_collections


def index(
    root: str,
    runner: Runner,
    names: Sequence[str],
    given: Options,
    look: Look,
    announce: Announce,
    prepare: Callable[[Writer], None],
    group: Callable[[Writer, Collection[int]], None],
) -> Summary:
    """Indexes these paths and pipes, or with none all the remembered paths.

    `prepare` gets the first writer. `group` gets it once the paths are stored, with `Tally.unsettled`.
    """
    began, tally = rate_clock(runner), Tally()
    paths, pipes = [name for name in names if not is_pipe(name)], list(dict.fromkeys(filter(is_pipe, names)))
    with contextlib.ExitStack() as stack:
        if pipes:
            from logsearch.indexer import piping
            from logsearch.indexer.privacy import TOO_PRIVATE
            from logsearch.indexer.sources.pipes import PIECE, Pipe

            # They are read from now on, since another writer may hold the index for long.
            opened = [Pipe(path, given.excludes(), given.encoding or None) for path in pipes]
            stack.enter_context(piping.stopped_by_signals(opened))
        with open_writer(root, announce, create=bool(names)) as writer:
            prepare(writer)
            if not names and not writer.paths():
                raise LogsearchError("the index remembers no path yet; name a file or folder to index")
            indexing = Indexing(writer, runner, paths if names else None, given, look, announce, tally)
            with rare_collections():
                indexing.run()
                group(writer, tally.unsettled)
            refused = [
                path for path in pipes if not given.share and piping.is_too_private(writer, path, announce)
            ]
            tally.problems += (Problem(path, TOO_PRIVATE) for path in refused)
            summary = indexing.finish(began)
        for pipe in (pipe for pipe in opened if pipe.source.named not in refused) if pipes else ():
            runner.prepare(PIECE)
            storing, ended = piping.Piping(pipe, tally), False
            while not ended:
                runner.stop_workers()  # the wait may be long
                pipe.wait()
                with open_writer(root, announce) as writer:
                    indexing = Indexing(writer, runner, [], given, look, announce, tally)
                    ended = storing.store(writer, indexing)
                    group(writer, ())
                    summary = indexing.finish(began)
    return summary
