"""Unpacks an sdist from the indexes that pip uses: `download.py FOLDER NAME [VERSION]`.

`pip download` would also run the package's build for this machine, to read its metadata. So this
uses pip's own parts, which is sound only because the toolchain pins pip's version.
"""

import sys

from pip._internal.commands.download import DownloadCommand
from pip._internal.network.download import Downloader
from pip._internal.operations.prepare import unpack_url
from pip._internal.utils.temp_dir import global_tempdir_manager
from pip._vendor.packaging.specifiers import SpecifierSet


def download(folder: str, name: str, version: str = "") -> None:
    command = DownloadCommand("download", "")
    options, _ = command.parse_args(["--no-binary", ":all:"])
    with command.main_context(), global_tempdir_manager():
        session = command.get_default_session(options)
        finder = command._build_package_finder(options, session)
        wanted = SpecifierSet(version and f"=={version}")
        best = finder.find_best_candidate(name, wanted).best_candidate
        if best is None:
            known = sorted({found.version for found in finder.find_all_candidates(name)})
            latest = f"; the latest are {', '.join(map(str, known[-5:]))}" if known else ""
            sys.exit(f"error: no index has an sdist of {name}{wanted} for Python 3.14{latest}")
        hashes = best.link.as_hashes()
        unpack_url(best.link, folder, Downloader(session, "off"), 0, hashes=hashes)


if __name__ == "__main__":
    download(*sys.argv[1:])
