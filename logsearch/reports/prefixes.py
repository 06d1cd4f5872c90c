"""Splits a record into who printed it and what they said, so that interleaved output can be untangled."""

import re

# What launchers put before every line of a process. No part depends on the value or length of a number.
_SPEAKER = r"""
    [ ]*(?:P\d+[ ])?\d+:(?:[ ]|$)                        # srun --label
  | \[rank\d+\]:(?:[ ](?![ ]File)|$)                     # PyTorch's hook, which adds a space
  | \[[A-Za-z_]*\d+\]:                                   # torchrun --tee
  | \[\d+,[\w:-]+\]<std(?:out|err)>:(?:[ ](?![ ]File))?  # Open MPI
  | \((?:\w{1,60}\([^()]{0,60}\))?[^()]{0,80}?pid=\d+[^()]{0,80}\)[ ]?  # Ray, vLLM
  | \[pod/[\w./-]{1,320}\][ ]                            # kubectl logs --prefix
  | [a-z][\w.-]{0,60}[-_]\d+[ ]{2,40}\|[ ]               # docker compose
  | (?=[a-z.-]{0,40}\d)[a-z\d][a-z\d.-]{0,60}:(?:[ ]|$)  # pdsh
  | [a-z][a-z.-]{0,60}:[ ](?=\[rank\d)                   # pdsh, where the host's name has no digit
"""
# What loggers and container runtimes put there, on each line of a traceback too.
_STAMP = r"""
    \[?\d+[-/]\d+[-/]\d+[T ]\d+:\d+:\d+(?:[.,]\d+)?(?:Z|[+-]\d+:?\d+)?\]?(?:[ ]std(?:out|err)[ ][FP])?:?[ ]?
  | \[\d+:\d+:\d+(?:[.,]\d+)?\][ ]?
  | [A-Z][a-z]{2}[ ]{1,2}\d+[ ]\d+:\d+:\d+(?:\.\d+)?(?:[ ][\w.-]{1,255}[ ][\w.@/-]{1,80}\[\d+\]:)?[ ]?  # ts, syslog
  | \[?[VDIWEFC]\d+[ ]\d+:\d+:\d+\.\d+[ ]+(?:\d+[ ])?[^\s\]]{1,200}:\d+\][ ]?(?:\[\d+/\d+(?:_\d+)?\][ ])?
  | (?:DEBUG|INFO|WARNING|ERROR|CRITICAL)[ ]\d+-\d+[ ]\d+:\d+:\d+[ ]\[?[^\s\]]{1,200}:\d+\][ ]?
"""
_PREFIX = re.compile(f"(?P<speaker>{_SPEAKER})|{_STAMP}", re.VERBOSE)
_SPEAKERS = re.compile(f"(?:{_SPEAKER}){{0,6}}", re.VERBOSE)
_MOST_PREFIXES = 8


def split_prefix(text: str) -> tuple[str, str]:
    """The launchers' labels on a record, and its message with the indentation kept. Stamps are dropped."""
    speaker, at = "", 0
    for _ in range(_MOST_PREFIXES):
        found = _PREFIX.match(text, at)
        if not found:
            break
        speaker += (found["speaker"] or "").strip()
        at = found.end()
    return speaker, text[at:]


def without_speaker(text: str) -> str:
    """The record less the launchers' labels at its start."""
    return _SPEAKERS.sub("", text, count=1)
