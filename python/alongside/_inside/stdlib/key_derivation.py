"""The part of `hashlib` that CPython takes from OpenSSL."""

from __future__ import annotations

from typing import Any

from alongside._inside.stdlib.replacing import builtins_of, refuse


def patch(hashlib: Any) -> None:
    def pbkdf2_hmac(
        hash_name: str, password: bytes, salt: bytes, iterations: int, dklen: int | None = None
    ) -> bytes:
        """The password-based key derivation function 2 of RFC 8018."""
        import hmac

        password, salt = bytes(memoryview(password)), bytes(memoryview(salt))
        size = hashlib.new(hash_name).digest_size
        dklen = size if dklen is None else dklen
        if iterations < 1:
            raise ValueError("iteration value must be greater than 0.")
        if dklen < 1:
            raise ValueError("key length must be greater than 0.")
        key = b""
        while len(key) < dklen:
            link, block = salt + (len(key) // size + 1).to_bytes(4, "big"), 0
            for _ in range(iterations):
                link = hmac.digest(password, link, hash_name)
                block ^= int.from_bytes(link, "big")
            key += block.to_bytes(size, "big")
        return key[:dklen]

    builtins_of(hashlib, pbkdf2_hmac=pbkdf2_hmac)
    refuse(hashlib, "scrypt", "has no OpenSSL; use `pbkdf2_hmac`")
    hashlib.__all__ += ("pbkdf2_hmac",)
