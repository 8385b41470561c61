"""Harmless PDFs for tests."""

import io

import pikepdf


def pdf_with(*names, **saving):
    """A blank page, and a list of these names in the catalogue."""
    pdf, out = pikepdf.new(), io.BytesIO()
    pdf.add_blank_page()
    pdf.Root.Extra = pikepdf.Array([pikepdf.Name(name) for name in names])
    pdf.save(out, **saving)
    return out.getvalue()


def revised(data, number, source):
    """The PDF with a revision appended, in which object `number` is `source`."""
    previous = int(data.split()[-2])
    with pikepdf.open(io.BytesIO(data)) as pdf:
        size = max(pdf.trailer.Size, number + 1)
    body = b"%d 0 obj\n%s\nendobj\n" % (number, source)
    table = b"xref\n%d 1\n%010d 00000 n \n" % (number, len(data))
    trailer = b"trailer <</Size %d /Root 1 0 R /Prev %d>>\n" % (size, previous)
    return data + body + table + trailer + b"startxref\n%d\n%%%%EOF\n" % len(data + body)
