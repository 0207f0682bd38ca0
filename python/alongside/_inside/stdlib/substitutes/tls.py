"""`_ssl`. Libraries make a context as they are imported, so that works. Connecting does not."""

from __future__ import annotations

import os
from typing import Any

from alongside._inside.stdlib.replacing import refusal
from alongside._inside.stdlib.system import NO_NETWORK

# urllib3 refuses to be imported with an older OpenSSL, and only warns of another library.
OPENSSL_VERSION, OPENSSL_VERSION_NUMBER = "none: a sandbox has no TLS", 0
OPENSSL_VERSION_INFO = _OPENSSL_API_VERSION = (0, 0, 0, 0, 0)
_DEFAULT_CIPHERS = ""
HAS_SNI = HAS_ECDH = HAS_NPN = HAS_ALPN = HAS_PSK = HAS_PHA = HAS_SSLv2 = HAS_SSLv3 = False
HAS_TLSv1 = HAS_TLSv1_1 = HAS_TLSv1_2 = HAS_TLSv1_3 = False
PROTOCOL_TLS, PROTOCOL_TLSv1, PROTOCOL_TLSv1_1, PROTOCOL_TLSv1_2 = range(2, 6)
PROTOCOL_TLS_CLIENT, PROTOCOL_TLS_SERVER = 16, 17
PROTO_SSLv3, PROTO_TLSv1, PROTO_TLSv1_1, PROTO_TLSv1_2, PROTO_TLSv1_3 = range(0x300, 0x305)
PROTO_MINIMUM_SUPPORTED, PROTO_MAXIMUM_SUPPORTED = -2, -1
CERT_NONE, CERT_OPTIONAL, CERT_REQUIRED = range(3)
VERIFY_DEFAULT, VERIFY_X509_STRICT, VERIFY_X509_PARTIAL_CHAIN = 0, 0x20, 0x80000
OP_ALL, OP_NO_TICKET, OP_NO_COMPRESSION, OP_NO_SSLv2 = 0x80000050, 0x4000, 0x20000, 0
OP_NO_SSLv3, OP_NO_TLSv1, OP_NO_TLSv1_2, OP_NO_TLSv1_1, OP_NO_TLSv1_3 = (
    1 << bit for bit in range(25, 30)
)
SSL_ERROR_SSL, SSL_ERROR_WANT_READ, SSL_ERROR_WANT_WRITE = range(1, 4)
SSL_ERROR_SYSCALL, SSL_ERROR_ZERO_RETURN, SSL_ERROR_EOF = 5, 6, 8
ALERT_DESCRIPTION_CLOSE_NOTIFY = 0
HOSTFLAG_NEVER_CHECK_SUBJECT = 0x20

_PURPOSES = {
    "1.3.6.1.5.5.7.3.1": (129, "serverAuth", "TLS Web Server Authentication"),
    "1.3.6.1.5.5.7.3.2": (130, "clientAuth", "TLS Web Client Authentication"),
}
_refuse = refusal("TLS", NO_NETWORK)


class SSLError(OSError): ...


class SSLZeroReturnError(SSLError): ...


class SSLWantReadError(SSLError): ...


class SSLWantWriteError(SSLError): ...


class SSLSyscallError(SSLError): ...


class SSLEOFError(SSLError): ...


class SSLCertVerificationError(SSLError, ValueError): ...


class SSLSession: ...


class MemoryBIO:
    __init__ = _refuse


def _setting(name: str, default: object) -> property:
    """`ssl.SSLContext` sets these through `super`, so each must be a descriptor."""
    return property(
        lambda self: vars(self).get(name, default),
        lambda self, value: vars(self).update({name: value}),
    )


class _SSLContext:
    protocol = _setting("protocol", PROTOCOL_TLS)
    options = _setting("options", OP_ALL)
    verify_mode = _setting("verify_mode", CERT_NONE)
    verify_flags = _setting("verify_flags", VERIFY_DEFAULT)
    minimum_version = _setting("minimum_version", PROTO_MINIMUM_SUPPORTED)
    maximum_version = _setting("maximum_version", PROTO_MAXIMUM_SUPPORTED)
    check_hostname, post_handshake_auth, _host_flags = False, False, 0

    def __new__(cls, protocol: int) -> Any:
        context = super().__new__(cls)
        vars(context)["protocol"] = protocol
        if protocol == PROTOCOL_TLS_CLIENT:
            vars(context).update(verify_mode=CERT_REQUIRED, check_hostname=True)
        return context

    def _prepare(self, *arguments: object, **keywords: object) -> None:
        """It would matter only to a connection."""

    load_cert_chain = load_verify_locations = set_default_verify_paths = _prepare
    set_ciphers = _set_alpn_protocols = _prepare
    _wrap_socket = _wrap_bio = _refuse


def txt2obj(txt: str, name: bool = False) -> tuple[int, str, str, str]:
    if txt not in _PURPOSES:
        _refuse()
    return (*_PURPOSES[txt], txt)


def RAND_status() -> bool:
    return True


RAND_bytes = os.urandom
nid2obj = RAND_add = get_default_verify_paths = _refuse
