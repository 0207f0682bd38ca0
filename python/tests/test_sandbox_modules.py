import hashlib


def test_the_native_modules_were_built_from_the_present_sources(root):
    for line in (root / "python/sandbox/modules.sha256").read_text().splitlines():
        digest, path = line.split(maxsplit=1)
        found = hashlib.sha256((root / path).read_bytes()).hexdigest()
        assert found == digest, f"{path} has changed; run scripts/build-sandbox"
