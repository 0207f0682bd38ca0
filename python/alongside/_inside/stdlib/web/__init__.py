"""HTTP clients, in a sandbox that has `wasi:http` and no sockets.

A connection gets a `Channel` in the place of its socket. All above that is the client's own code,
so redirects, cookies and errors are as they are anywhere.
"""

from __future__ import annotations

from typing import Any

from alongside._inside.stdlib.replacing import replaces
from alongside._inside.stdlib.web.channel import Channel
from alongside._inside.stdlib.web.exchange import is_unsent


def patch_client(module: Any) -> None:
    """For `http.client`, and for `urllib3.connection`, whose classes have the same names."""

    @replaces(module.HTTPConnection, "connect")
    def connect(self: Any) -> None:
        self.sock = Channel("http", self)

    @replaces(module.HTTPSConnection, "connect")
    def connect_securely(self: Any) -> None:
        self.sock = Channel("https", self)
        self.is_verified = True


def patch_urllib3(module: Any) -> None:
    patch_client(module)
    # It asks whether the server has closed an idle connection. The host sees to that.
    module.wait_for_read = lambda sock, timeout=None: False


def patch_urllib(module: Any) -> None:
    do_open = module.AbstractHTTPHandler.do_open

    @replaces(module.AbstractHTTPHandler, "do_open")
    def open_or_explain(*arguments: Any, **keywords: Any) -> Any:
        """A failure to connect comes later here than `urllib` expects it."""
        try:
            return do_open(*arguments, **keywords)
        except OSError as error:
            if is_unsent(error):
                raise module.URLError(error) from None
            raise
