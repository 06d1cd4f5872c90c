"""Who may ask. Others on a login node can reach the port, and so can any site that the user's browser has open."""

import ipaddress
import re
import secrets
import socket

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::[0-9]+)?")


class Guard:
    """The token is in the URL and not in a cookie, which a browser would also send to every other port of the host."""

    def __init__(self, host: str, address: str) -> None:
        """`host` is what the user asked to listen on, and `address` what that came to."""
        self.token = secrets.token_urlsafe(24)
        self.loopback = ipaddress.ip_address(address).is_loopback
        own = [] if self.loopback else [socket.gethostname(), socket.getfqdn()]
        self._names = {name.lower() for name in ("localhost", host, *own)}

    def _knows(self, host: str) -> bool:
        """A site can point its own name at this machine, but not an address. A tunnel may change the port."""
        if not (found := _HOST.fullmatch(host.lower())):
            return False
        try:
            return ipaddress.ip_address(found[1] or found[2]).is_loopback or not self.loopback
        except ValueError:
            return found[2] in self._names

    def refusal(self, host: str, token: str) -> str | None:
        """Why a request with this Host header and token is refused, if it is."""
        if not self._knows(host):
            return "This server does not go by that host name. Open the URL that `logsearch serve` printed."
        if not secrets.compare_digest(token.encode("utf-8", "replace"), self.token.encode()):
            return "The token is missing or wrong. Open the URL that `logsearch serve` printed when it last started."
        return None
