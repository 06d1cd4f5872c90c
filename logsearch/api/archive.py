"""`Archive`, which gathers the methods of this package's other modules."""

from logsearch.api.comparing import Comparing
from logsearch.api.diagnosis import Diagnosis
from logsearch.api.following import Following
from logsearch.api.formats import Formats
from logsearch.api.reporting import Reporting
from logsearch.api.searching import Searching
from logsearch.api.spiking import Spiking
from logsearch.api.tabulating import Tables
from logsearch.api.viewing import Viewing


class Archive(Searching, Viewing, Following, Tables, Reporting, Comparing, Spiking, Formats, Diagnosis):
    """An index of logs, with a method for each command.

    `path` is the index's folder. It defaults to `$LOGSEARCH_INDEX`, else the nearest `.logsearch` at or
    above the working directory. Each call reads the state that was last committed when it began.
    While a call works out facts of runs that are not kept yet, `progress` hears (bytes done, in all).
    """
