"""bz2, lzma and Zstandard in a Python guest."""

import ast
import textwrap

import pytest
from snippets_kit import cases, native

PRELUDE = """
import bz2, hashlib, io, lzma, random, tarfile, zipfile
words = [random.Random(n).randbytes(n % 9) for n in range(300)]
data = b" ".join(random.Random(0).choices(words, k=30_000))
def digest(data): return len(data), hashlib.sha256(data).hexdigest()
def failure(function, *arguments, **keywords):
    try: function(*arguments, **keywords)
    except Exception as error: return type(error).__name__, str(error)
result = []
"""

AS_NATIVE = {
    "the same bytes": """
        packed = [bz2.compress(data, level) for level in (1, 9)] + [bz2.compress(b"")]
        result += [digest(bz2.decompress(each)) for each in packed]
        more = [lzma.compress(data, preset=n) for n in (0, 3, 1 | lzma.PRESET_EXTREME)]
        more += [lzma.compress(data), lzma.compress(data, lzma.FORMAT_ALONE, preset=1)]
        more += [lzma.compress(b"", check=lzma.CHECK_SHA256, preset=0)]
        result += [digest(lzma.decompress(each)) for each in more]
        result += map(digest, packed + more)
    """,
    "filters": """
        chain = [{"id": lzma.FILTER_DELTA, "dist": 4}, {"id": lzma.FILTER_X86}]
        chain += [{"id": lzma.FILTER_LZMA2, "preset": 1, "lc": 2, "mf": lzma.MF_HC3}]
        packed = lzma.compress(data, lzma.FORMAT_RAW, filters=chain)
        result = digest(packed), lzma.decompress(packed, lzma.FORMAT_RAW, filters=chain) == data
    """,
    "in pieces": """
        for packer, unpacker in (
            (bz2.BZ2Compressor(1), bz2.BZ2Decompressor()),
            (lzma.LZMACompressor(preset=0), lzma.LZMADecompressor()),
        ):
            pieces = [packer.compress(data[at : at + 7001]) for at in range(0, len(data), 7001)]
            source, draw = io.BytesIO(b"".join(pieces) + packer.flush() + b"rest"), random.Random(1)
            while not unpacker.eof:
                given = source.read(draw.randrange(9000)) if unpacker.needs_input else b""
                piece = unpacker.decompress(given, draw.choice([1, 5000, -1]))
                result.append((digest(piece), unpacker.needs_input, getattr(unpacker, "check", 0)))
            result += [unpacker.unused_data + source.read(), failure(unpacker.decompress, b"")]
            result += [failure(packer.flush), failure(packer.compress, b"")]
    """,
    "bad input": """
        for module in (bz2, lzma):
            packed = module.compress(data[:999])
            for bad in (b"not compressed at all", packed[:-9], packed[:60] + bytes(999), "text"):
                result.append(failure(module.decompress, bad))
            result.append(module.decompress(packed * 2) == data[:999] * 2)
        result += [failure(bz2.compress, b"", 0), failure(lzma.decompress, packed, memlimit=9)]
        result += [failure(lzma.compress, b"", filters=[{"id": 99}])]
        result += [failure(lzma.compress, b"", filters=[{"id": lzma.FILTER_LZMA2, "lc": 9}])]
        result += [failure(lzma.compress, b"", preset=77)[0]]
    """,
    "files and archives": """
        for module in (bz2, lzma):
            with module.open(file := io.BytesIO(), "wt") as text: text.write("a\\nb\\n")
            result.append(list(module.open(io.BytesIO(file.getvalue()), "rt")))
        for kind in ("gz", "bz2", "xz"):
            member = tarfile.TarInfo("data"); member.size = len(data)
            with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:" + kind) as archive:
                archive.addfile(member, io.BytesIO(data))
            file.seek(0)
            result.append(tarfile.open(fileobj=file).extractfile("data").read() == data)
        for kind in (zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
            with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
                archive.writestr(zipfile.ZipInfo("data"), data, kind)
            result += [digest(file.getvalue()), zipfile.ZipFile(file).read("data") == data]
    """,
}


@cases(AS_NATIVE)
def test_bz2_and_lzma_give_the_native_result(new_guest, code):
    code = PRELUDE + textwrap.dedent(code)
    assert new_guest()(code) == native(code)


@pytest.fixture
def with_zstd(new_guest):
    """The tests' own Python may be too old to have Zstandard."""
    run = new_guest()
    run(PRELUDE + "from compression import zstd")
    return lambda code: ast.literal_eval(run(code))


def test_zstd_writes_and_reads_the_frame_that_cpython_writes(with_zstd):
    frame = bytes.fromhex("28b52ffd203c4d0000186162630100f67443")
    code = f"result = zstd.compress(b'abc' * 20), zstd.decompress({frame!r})"
    assert with_zstd(code) == (frame, b"abc" * 20)


def test_zstd_returns_the_data_at_every_kind_of_level(with_zstd):
    sizes = with_zstd("""
        for level in (-5, 1, 3, 5, 7, 13, 16, 19):
            packed = zstd.compress(data, level)
            assert zstd.decompress(packed) == data
            assert zstd.get_frame_info(packed).decompressed_size == len(data)
            assert zstd.get_frame_size(packed + b"more") == len(packed)
            result.append(len(packed))
    """)
    assert sizes[0] > sizes[1] > sizes[-1]


def test_zstd_works_in_pieces_and_in_archives(with_zstd):
    assert with_zstd("""
        packer, unpacker = zstd.ZstdCompressor(), zstd.ZstdDecompressor()
        packed = packer.compress(data[:9], packer.FLUSH_BLOCK)
        result += [unpacker.decompress(packed, 4) == data[:4], unpacker.needs_input]
        packed = packer.compress(data[9:]) + packer.flush() + b"rest"
        result += [unpacker.decompress(packed) == data[4:], unpacker.eof, unpacker.unused_data]
        with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_ZSTANDARD) as archive:
            archive.writestr("data", data)
        result.append(zipfile.ZipFile(file).read("data") == data)
        with zstd.open(file := io.BytesIO(), "wb") as packing: packing.write(data)
        result.append(zstd.open(io.BytesIO(file.getvalue())).read() == data)
    """) == [True, False, True, True, b"rest", True, True]


def test_zstd_trains_and_uses_a_dictionary(with_zstd):
    plain, *smaller = with_zstd("""
        samples = [b'{"name": "user%d", "kind": "any", "n": %d}' % (n, n * n) for n in range(999)]
        trained = zstd.train_dict(samples, 2000)
        result.append(len(zstd.compress(samples[5])))
        for use in (trained, trained.as_digested_dict, trained.as_prefix):
            packed = zstd.compress(samples[5], zstd_dict=use)
            assert zstd.decompress(packed, use) == samples[5]
            result.append(len(packed))
    """)
    assert max(smaller) < plain


def test_zstd_refuses_bad_input(with_zstd):
    assert (
        with_zstd("""
        packed = zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})
        for bad in (b"not compressed", packed[:-9], packed[:-4] + bytes(4)):
            result.append(failure(zstd.decompress, bad)[0])
        result += [failure(zstd.compress, b"", 99)[0], failure(zstd.ZstdDict, bytes(9))[0]]
    """)
        == ["ZstdError"] * 3 + ["ValueError"] * 2
    )
