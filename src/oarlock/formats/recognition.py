"""Telling the kinds of tensor files apart, and naming foreign ones, by their first bytes."""

import enum
from typing import BinaryIO

from oarlock.formats.pickles import FormatError

_MAX_SAFETENSORS_HEADER = 10**8
_FOREIGN = {
    b"PK\x03\x04": "a zip archive, as torch.save and numpy.savez write",
    b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46": "a file of torch.save",
    b"\x1f\x8b": "gzip data, which has to be unpacked first",
    b"\x93NUMPY": "a NumPy .npy file",
    b"\x89HDF": "an HDF5 file",
    b"GGUF": "a GGUF file",
    b"version https://git-lfs": "a Git LFS pointer, whose file `git lfs pull` fetches",
    b"<": "a web page or XML, as a failed download leaves",
    b"{": "JSON, such as an inference model's program",
}


class Kind(enum.Enum):
    PICKLE = enum.auto()
    SAFETENSORS = enum.auto()
    RECORD = enum.auto()


def kind_of(file: BinaryIO) -> Kind:
    """What starts at the file's position, which stays where it is."""
    start = file.tell()
    head = file.read(32)
    file.seek(start)
    if not head:
        raise FormatError("it is empty")
    if head[8:9] == b"{" and int.from_bytes(head[:8], "little") <= _MAX_SAFETENSORS_HEADER:
        return Kind.SAFETENSORS
    for magic, description in _FOREIGN.items():
        if head.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(magic):
            raise FormatError(f"it is {description}")
    return Kind.RECORD if head.startswith(bytes(4)) else Kind.PICKLE
