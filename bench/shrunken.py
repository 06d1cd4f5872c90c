"""`python -m bench.shrunken BYTES ARGUMENT...` is logsearch with blocks and segments of that size."""

import sys

from logsearch.cli import main
from logsearch.indexer.build import builder

if __name__ == "__main__":
    size = int(sys.argv.pop(1))
    builder.SIZES = builder.Sizes(block=size, batch=size, segment=size)
    main()
