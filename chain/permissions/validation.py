"""Input that a tool rejects before any permission is checked."""

import posixpath

from chain import tools, urls
from chain.permissions.lists import names
from chain.trace import Call

#: Read shows PDFs and common images, so those are not here.
_BINARY_EXTENSIONS = names("""
    3ds 7z a aac ai aiff app avi bin blend bmp bz2 class dat data db deb dll doc docx dylib ear eot eps exe
    fig fla flac flv gz ico idx iso jar lib lockb m4a m4v max mdb mkv mov mp3 mp4 mpeg mpg msi node o obj odp
    ods odt ogg opus otf ppt pptx psd pyc pyo rar rlib rpm sketch so sqlite sqlite3 swf tar tgz tif tiff ttf
    war wasm wav webm wma wmv woff woff2 xd xls xlsx xz z zip
""")
_ENDLESS_DEVICES = names("""
    /dev/console /dev/fd/0 /dev/full /dev/random /dev/stderr /dev/stdin /dev/stdout /dev/tty /dev/urandom
    /dev/zero
""")


def invalid_input(call: Call, mode: str) -> str | None:
    """Why the tool refuses this input. What depends on a file's content is not modelled."""
    if wrong := tools.misshapen(call.tool, call.input):
        return wrong
    if call.tool == "WebFetch" and urls.address(call.input["url"]) is None:
        return "`url` is not a URL"
    if call.tool == "Edit" and call.input["old_string"] == call.input["new_string"]:
        return "the edit changes nothing"
    path = tools.text_of(call, "file_path")
    extension = posixpath.splitext(path)[1][1:]
    if call.tool == "Read" and (extension.lower() in _BINARY_EXTENSIONS or path in _ENDLESS_DEVICES):
        return "Read takes no binary file or device"
    if call.tool == "Edit" and extension == "ipynb" and call.input["old_string"]:
        return "only NotebookEdit changes a notebook"
    if call.tool == "ExitPlanMode" and mode != "plan":
        return "the session is not in plan mode"
    return None
