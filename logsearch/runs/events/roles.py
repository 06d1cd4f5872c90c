"""Tests a statement for the roles that the formats give to messages. It loads only the messages with those roles."""

from logsearch.formats.files import FormatFile
from logsearch.formats.messages import Role, messages
from logsearch.runs.statements import ByTemplate, Statement, ends_of

HEAD = 400  # characters of a statement, in which a message about its launch is sought


def role_test(files: tuple[FormatFile, ...], *roles: Role, head: int | None = None) -> ByTemplate[bool]:
    """Makes a test of whether a statement, or its first `head` characters, has any of these roles."""
    known = messages(files, *roles)

    def texts(said: Statement) -> tuple[str, ...]:
        return (said.own[:head],) if head else (ends_of(said.own), ends_of(said.message))

    return ByTemplate(
        lambda said: bool(known.matching(*texts(said))), lambda said: known.varies(*texts(said))
    )
