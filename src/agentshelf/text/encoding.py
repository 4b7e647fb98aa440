"""From bytes to text and back, keeping the encoding and the byte-order mark."""

import codecs
from dataclasses import dataclass

# UTF-32 comes first, as its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SAMPLE = 8192
_NOT_IN_TEXT = bytes([*range(8), *range(14, 26), *range(28, 32)])
_STRAY_BYTES = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)}
_IMAGES = ((b"\x89PNG\r\n\x1a\n", "image/png"), (b"\xff\xd8\xff", "image/jpeg"), ((b"GIF87a", b"GIF89a"), "image/gif"))


@dataclass(frozen=True, slots=True)
class Decoded:
    """A file's text. Unless `exact`, the file is in some other encoding, and `text` is only good to look at."""

    text: str
    codec: str = "utf-8"
    mark: bytes = b""
    exact: bool = True

    def encode(self, text: str) -> bytes:
        """Other text, as this file would hold it."""
        if self.mark:
            text = text.removeprefix("\ufeff")
        return self.mark + text.encode(self.codec, "surrogateescape" if self.codec == "utf-8" else "strict")


def decode(data: bytes) -> Decoded | None:
    """The text in `data`, or None if it is binary."""
    # Some PDFs are all ASCII, but an edit would break even those.
    if data.startswith(b"%PDF-"):
        return None
    mark, codec = _mark_of(data)
    try:
        text = data[len(mark) :].decode(codec)
    except UnicodeDecodeError:
        return _decode_inexactly(data[len(mark) :], codec)
    if codec.startswith("utf-32"):
        return Decoded(text, exact=False)
    # A log with a stray NUL is still text. Binary that happens to be valid UTF-8 is full of them.
    if "\0" in text[:_SAMPLE] and _share_of_controls(text[:_SAMPLE].encode()) > 0.1:
        return None
    return Decoded(text, codec, mark)


def text_of(data: bytes) -> str:
    """The text in `data`. That of binary data is empty."""
    decoded = decode(data)
    return decoded.text if decoded else ""


def decode_losslessly(data: bytes) -> Decoded | None:
    """Text that gives `data` back when it is encoded, or None if its lines cannot be told apart.

    Bytes that are not UTF-8 become lone surrogates, so this text is for working on lines and not for showing.
    """
    decoded = decode(data)
    if decoded is None or decoded.exact:
        return decoded
    mark, codec = _mark_of(data)
    if codec != "utf-8":
        return None
    return Decoded(data[len(mark) :].decode(codec, "surrogateescape"), codec, mark)


def marked_codec(data: bytes) -> str:
    """The encoding that a byte-order mark announces, else UTF-8."""
    return _mark_of(data)[1]


def image_type(data: bytes) -> str | None:
    """The media type of a PNG, JPEG, GIF or WebP image."""
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "image/webp"
    return next((media_type for start, media_type in _IMAGES if data.startswith(start)), None)


def _mark_of(data: bytes) -> tuple[bytes, str]:
    """The byte-order mark that `data` starts with, if any, and the codec that goes with it."""
    return next((known for known in _MARKS if data.startswith(known[0])), (b"", "utf-8"))


def _decode_inexactly(data: bytes, codec: str) -> Decoded | None:
    """The likeliest text in bytes that are not valid in `codec`, or None if they look binary."""
    if codec != "utf-8":
        text = data.decode(codec, "replace")
        return None if "\0" in text[:_SAMPLE] else Decoded(text, exact=False)
    sample = data[:_SAMPLE]
    if b"\0" in sample or _share_of_controls(sample) > 0.02 or image_type(data):
        return None
    # Byte by byte, so that UTF-8 with one pasted Windows character reads as well as a file that is all Windows.
    return Decoded(data.decode("utf-8", "surrogateescape").translate(_STRAY_BYTES), exact=False)


def _share_of_controls(sample: bytes) -> float:
    return 1 - len(sample.translate(None, _NOT_IN_TEXT)) / len(sample)
