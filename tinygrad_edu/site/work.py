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
            ("".join(cell["source"]), dict(cell.get("metadata", {})).get(_VERDICT))
            for cell in json.loads(path.read_bytes())["cells"]
            if cell["cell_type"] == "code"
        ]
    except (KeyError, TypeError, ValueError):
        return  # it is no notebook
    known = {b.exercise: (name, b) for name in lesson_names() for b in blocks_of(name) if b.call}
    checked = set()
    for source, verdict in cells:
        source = source.replace("\r\n", "\n")
        *_, call = None, *CHECK.finditer(source)
        if call and call[2] in known:
            lesson, block = known[call[2]]
            code = re.sub(r"\n{1,3}\Z", "", source[: call.start()])
            defines = re.search(rf"(def|class) +{call[2]}\b|\b{call[2]} *=", code)
            only_tries = call[2] in checked and not defines
            checked.add(call[2])
            # Neither a stub nor a cell that tries the answer out must replace it.
            if code.strip() not in ("", block.source) and not only_tries:
                kept = {"verdict": verdict} if isinstance(verdict, dict) else {}
                yield f"{lesson}/{block.exercise}", {"code": code} | kept
