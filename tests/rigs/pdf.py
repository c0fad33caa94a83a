from io import BytesIO


def pdf_of(*pages):
    """A PDF with one line of text on each page."""
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure

    output = BytesIO()
    with PdfPages(output) as document:
        for text in pages:
            figure = Figure()
            figure.text(0.1, 0.5, text)
            document.savefig(figure)
    return output.getvalue()
