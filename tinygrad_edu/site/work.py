"""A student's work as a file: a zip of notebooks, which `grade` marks and Jupyter opens."""

import io
import json
import re
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from tinygrad_edu.course import files
from tinygrad_edu.course.notebooks import as_notebook, lesson_names
from tinygrad_edu.site.lessons import CHECK, Block, blocks_of

# By "lesson/exercise". Each has its `code`, and may have the last `verdict` on it.
Work: TypeAlias = Mapping[str, Mapping[str, Any]]

_VERDICT = "tinygrad_edu_verdict"  # only to show progress again: `grade` checks for itself


def pack(work: Work) -> bytes:
    """The lessons that have been begun."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for lesson in lesson_names():
            if any(key.startswith(f"{lesson}/") for key in work):
                cells = [
                    _cell(block, work.get(f"{lesson}/{block.exercise}", {})) | {"id": f"cell-{i}"}
                    for i, block in enumerate(blocks_of(lesson))
                ]
                notebook = as_notebook("") | {"cells": cells}
                archive.writestr(f"{lesson}.ipynb", json.dumps(notebook, indent=1))
    return packed.getvalue()


def _cell(block: Block, answer: Mapping[str, Any]) -> dict[str, object]:
    if block.kind == "text":
        return {"cell_type": "markdown", "metadata": {}, "source": block.source}
    source = answer.get("code", block.source) + f"\n\n\n{block.call}" * bool(block.call)
    metadata = {_VERDICT: answer["verdict"]} if "verdict" in answer else {}
    return {
        "cell_type": "code",
        "execution_count": None,
        "metadata": metadata,
        "outputs": [],
        "source": source,
    }


def unpack(name: str, content: bytes) -> Work:
    """The answers in such a zip, or in a lesson's notebook. None of them is run."""
    found = files.Found()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "work.zip" if content.startswith(b"PK") else "work.ipynb")
        path.write_bytes(content)
        found.add(path, Path(name), Path(scratch))
        for cause in found.unopened.values():
            raise ValueError(f"{name} cannot be opened: {cause}. Download it again.")
        work = dict(pair for file in found.code.values() for pair in _answers(file))
    if not work:
        raise ValueError(
            f"{name} holds no answers. Choose the zip that “Download my work” gave you, or a "
            "lesson's notebook."
        )
    return work


def _answers(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    try:
        cells = [
            ("".join(cell["source"]).replace("\r\n", "\n"), dict(cell.get("metadata", {})))
            for cell in json.loads(path.read_bytes())["cells"]
            if cell["cell_type"] == "code"
        ]
    except (KeyError, TypeError, ValueError):
        return  # it is no notebook
    known = {b.exercise: (name, b) for name in lesson_names() for b in blocks_of(name) if b.call}
    for name in dict.fromkeys(call[2] for source, _ in cells for call in CHECK.finditer(source)):
        if name not in known:
            continue
        lesson, block = known[name]
        for code, metadata in _versions(name, cells):
            if code.strip() not in ("", block.source):  # a stub must not replace an answer
                verdict = metadata.get(_VERDICT)
                kept = {"verdict": verdict} if isinstance(verdict, dict) else {}
                yield f"{lesson}/{name}", {"code": code} | kept


def _versions(name: str, cells: list[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """The cells that hold an answer, up to its `check`. Not those that only try it out."""
    is_first = True
    for source, metadata in cells:
        *_, call = None, *CHECK.finditer(source)
        if call:
            code = re.sub(r"\n{1,3}\Z", "", source[: call.start()])
            defines = re.search(rf"(def|class) +{name}\b|\b{name} *=", code)
            if call[2] != name or not (defines or is_first):
                continue
        else:
            code = source.rstrip("\n")
            defines = re.search(rf"^((def|class) +{name}\b|{name} *= *lambda)", code, re.MULTILINE)
            if not defines or code.lstrip().startswith("%%"):
                continue
        is_first = False
        yield code, metadata
