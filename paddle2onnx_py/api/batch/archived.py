"""The models that a batch finds in an archive, and their places in the tree that it mirrors."""

import glob
import os
from pathlib import Path

from paddle2onnx_py.errors import ModelFileError
from paddle2onnx_py.parser.model_files import archive_stem, find_archive, guess_programs


def find_in_archive(path: Path, *, is_named: bool) -> dict[Path, Path]:
    """The path of each model, and where its program would be if the archive were extracted beside itself.

    An archive that the user did not name is skipped if it holds something else, such as a data set.
    """
    from paddle2onnx_py.parser.archives import TooLargeError, list_files

    archive = find_archive(path)
    assert archive is not None
    folder = archive.with_name(archive_stem(archive) or archive.name)
    if (
        sum(
            folder.name in (x.name, archive_stem(x))
            for x in archive.parent.glob(f"{glob.escape(folder.name)}*")
        )
        > 1
    ):
        folder = archive  # which keeps it apart from its extracted copy, or from another archive
    try:
        programs = guess_programs(list_files(archive))
    except ModelFileError as error:  # for the worker to report
        programs, is_named = [], is_named or not isinstance(error, TooLargeError)
    top = Path(os.path.commonpath([program.parent for program in programs]) if programs else "")
    places = {
        archive / x: folder / x.relative_to(top) for x in programs if (archive / x).is_relative_to(path)
    }
    if len(places) == 1:
        return {path: next(iter(places.values()))}
    return places or ({path: folder / "model"} if is_named else {})
