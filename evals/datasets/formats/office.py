"""Word and PowerPoint files as Markdown."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

from lxml import etree

from bakeoff.evals.datasets.formats.files import open_package
from bakeoff.evals.datasets.formats.html import html_text, markdown_table

# An equation's structures on one line.
_LINEAR = {
    "f": "{num}/{den}",
    "sSup": "{e}^{sup}",
    "sSub": "{e}_{sub}",
    "sSubSup": "{e}_{sub}^{sup}",
    "sPre": "_{sub}^{sup} {e}",
    "rad": "{deg}√{e}",
    "nary": "{chr}_{sub}^{sup} {e}",
    "limLow": "{e}_{lim}",
    "limUpp": "{e}^{lim}",
    "func": "{fName} {e}",
}
_SEPARATORS = {"m": "; ", "eqArr": "; ", "mr": ", "}


def word_text(path: Path, data: bytes) -> str:
    import mammoth

    with open_package(path, data) as package, zipfile.ZipFile(plain := BytesIO(), "w") as copy:
        for name in package.namelist():
            part = package.read(name)
            copy.writestr(name, _with_plain_equations(part) if _has_equations(name, part) else part)
    # By way of HTML, which keeps tables, lists, footnotes and tracked insertions. Pictures are never opened.
    return html_text(mammoth.convert_to_html(plain, convert_image=lambda image: []).value)


def _has_equations(name: str, part: bytes) -> bool:
    return name.startswith("word/") and name.endswith(".xml") and b"oMath" in part


def _with_plain_equations(part: bytes) -> bytes:
    """Turn each equation into a run of ordinary text, since Mammoth drops equations."""
    root = etree.fromstring(part, etree.XMLParser(resolve_entities=False))
    word = etree.QName(root).namespace
    for equation in list(root.iter("{*}oMath")):
        text = _linear(equation)
        # One of several that stand on lines of their own.
        if _name(equation.getparent()) == "oMathPara" and equation.getnext() is not None:
            text += "; "
        equation.clear()
        equation.tag = f"{{{word}}}r"
        etree.SubElement(equation, f"{{{word}}}t").text = text
    for group in list(root.iter("{*}oMathPara")):
        # An element that mammoth looks through.
        group.tag = f"{{{word}}}smartTag"
    return bytes(etree.tostring(root))


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _linear(element: Any) -> str:
    name = _name(element)
    if name == "t":
        return element.text or ""
    settings = {
        _name(each): each.values()[0] for each in element.iterfind(f"{{*}}{name}Pr/*") if each.values()
    }
    parts = [(_name(each), _linear(each)) for each in element if not _name(each).endswith(("Pr", "del"))]
    texts = [text for _, text in parts]
    if name == "d":
        inside = settings.get("sepChr", "|").join(texts)
        return f"{settings.get('begChr', '(')}{inside}{settings.get('endChr', ')')}"
    if name not in _LINEAR:
        return _SEPARATORS.get(name, "").join(texts)
    named = defaultdict(str, {part: _bracketed(text) for part, text in parts}, chr=settings.get("chr", "∫"))
    # An integral need not have limits.
    return _LINEAR[name].format_map(named).replace("_^", "^").replace("^ ", " ")


def _bracketed(text: str) -> str:
    is_bracketed = text.startswith("(") and text.find(")") == len(text) - 1
    is_one_term = len(text) < 2 or text.isdecimal() or text in ("sin", "cos", "tan", "log", "ln", "lim")
    return text if is_bracketed or is_one_term else f"({text})"


def slides_text(path: Path, data: bytes) -> str:
    from pptx import Presentation

    open_package(path, data).close()
    blocks = list[str]()
    for slide in Presentation(BytesIO(data)).slides:
        if slide.element.get("show") in ("0", "false"):
            continue
        blocks += _shapes(slide.shapes)
        if slide.has_notes_slide and slide.notes_slide.notes_text_frame:
            blocks.append(slide.notes_slide.notes_text_frame.text)
    # PowerPoint's line break within a paragraph.
    return "\n\n".join(filter(str.strip, blocks)).replace("\v", "\n")


def _shapes(shapes: Any) -> Iterator[str]:
    title = getattr(shapes, "title", None)
    for shape in shapes:
        if hasattr(shape, "shapes"):
            yield from _shapes(shape.shapes)
        elif getattr(shape, "has_table", False):
            rows = [[cell.text for cell in row.cells] for row in shape.table.rows]
            for number, row in enumerate(shape.table.rows):
                for column, cell in enumerate(row.cells):
                    for below in rows[number + 1 : number + cell.span_height]:
                        below[column] = cell.text
            yield markdown_table(rows)
        elif shape.has_text_frame and shape.text.strip():
            yield f"# {shape.text}" if shape == title else shape.text
