"""What the formats' messages make of one record, as the reports would read it."""

from collections.abc import Sequence
from typing import Any

from logsearch.formats.files import FormatFile
from logsearch.formats.messages import OUTCOMES, Role, messages
from logsearch.reports.why.signatures import Signatures, ends_of, signature_of
from logsearch.runs.settings.sentences import stated


def meaning(files: Sequence[FormatFile], text: str, message: str) -> dict[str, Any]:
    """`roles`, `cause`, `settings`, and the `formats` that say so. `message` is the record less its prefixes."""
    files = tuple(files)
    outcome = Signatures(files).of_message(ends_of(text), ends_of(message))
    roles, formats = [outcome.role] if outcome else [], []
    for known, _ in messages(files).matching(text, message):
        others = [role for role in known.roles if role not in OUTCOMES]
        if others or signature_of(known) == outcome:
            roles += others
            formats.append(known.format)
    return {
        "roles": [role.value for role in dict.fromkeys(roles)],
        "cause": (outcome and outcome.cause) or None,
        "settings": {
            found.key: found.value for found in stated(messages(files, Role.SETTING), 0, text, message)
        },
        "formats": list(dict.fromkeys(formats)),
    }
