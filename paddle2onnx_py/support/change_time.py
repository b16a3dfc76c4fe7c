"""When a file last changed, by the clock that archives and copies cannot set back."""

import sys
from pathlib import Path

if sys.platform == "win32":
    import ctypes
    import msvcrt

    _FILE_BASIC_INFO = 0

    def change_time(path: Path) -> int:
        """On Windows, `st_ctime` is the time of creation."""
        info = (ctypes.c_int64 * 5)()  # the times of creation, access, write and change, then attributes
        with path.open("rb") as file:
            handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
            read = ctypes.windll.kernel32.GetFileInformationByHandleEx
            if not read(handle, _FILE_BASIC_INFO, info, ctypes.sizeof(info)):
                raise ctypes.WinError()
        return int(info[3])

else:

    def change_time(path: Path) -> int:
        return path.stat().st_ctime_ns
