"""The formats of one grey or RGB picture."""

from smmseg.io.formats.format import Format

_PILLOW = "pictures.pillow"
_8_BIT, _16_BIT = ("uint8",), ("uint8", "uint16")

PNG = Format("PNG", _PILLOW, rb"\x89PNG", (".png",), picture_types=_16_BIT)
FORMATS = (
    PNG,
    Format("JPEG", _PILLOW, rb"\xff\xd8\xff", (".jpg", ".jpeg"), (), _8_BIT, lossy=True),
    Format("PNM", "pictures.netpbm", rb"P[1-6]\s", (".pgm", ".ppm", ".pnm"), (".pbm",), _16_BIT),
    Format("BMP", _PILLOW, rb"BM....\0\0\0\0", read_only=(".bmp",)),
    Format("GIF", _PILLOW, rb"GIF8[79]a", read_only=(".gif",)),
    Format("WebP", _PILLOW, rb"RIFF....WEBP", read_only=(".webp",), lossy=True),
)
