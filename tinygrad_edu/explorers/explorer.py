"""What the two explorers share: one entry for messages, and a way into a notebook."""

import sys
import traceback
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, TypeAlias

from tinygrad_edu.engine.hook import unwatched
from tinygrad_edu.explorers.sliders import Refused, Slider

Json: TypeAlias = dict[str, Any]

is_in_a_page = False  # of the site, which mounts the view itself


class Explorer:
    """A live picture, which shows itself in a notebook."""

    def __init__(self) -> None:
        self._room = float("inf")  # the view's width, in pixels
        if obstacle := _obstacle():
            print(obstacle)

    def handle(self, message: Mapping[str, Any]) -> Json:
        """Do what a message from the view asks, and give all that it should now show, as JSON."""
        action, refusal = message["action"], ""
        with unwatched():  # NaN and inf are results here
            try:
                if action == "slide":
                    self._slider(message["name"]).slide(message["value"])
                elif action == "type":
                    self._slider(message["name"]).type(message["value"])
                elif action == "show":
                    self._room = float(message.get("width", self._room))
                else:
                    self._act(action, message)
            except Refused as error:
                refusal = str(error)
            frame = self._frame()
        return frame | {"error": refusal or frame["error"]}

    def _slider(self, name: str) -> Slider:
        raise NotImplementedError

    def _act(self, action: str, message: Mapping[str, Any]) -> None:
        raise ValueError(f"This explorer has no action {action!r}.")

    def _frame(self) -> Json:
        raise NotImplementedError

    def _repr_mimebundle_(self, **options: object) -> object:
        if _obstacle() or not _in_notebook():
            return None
        from tinygrad_edu.explorers.widget import Widget

        data, metadata = Widget(self.handle)._repr_mimebundle_() or ({}, {})
        return data | {"text/plain": repr(self)}, metadata

    def __repr__(self) -> str:
        return "<an explorer: it is live in a running notebook that has anywidget>"


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _obstacle() -> str:
    """What the user must do before an explorer can be seen, if anything."""
    if _in_notebook():
        return "" if find_spec("anywidget") else (
            "explore needs anywidget. Run `%pip install anywidget` in a cell, reload the page, "
            "and run this cell again."
        )  # fmt: skip
    return "" if is_in_a_page else (
        "explore needs a notebook. Run `pip install jupyterlab anywidget` and `jupyter lab`, and "
        "end a cell with this call. In a script, tg.draw and lab.race give still pictures."
    )  # fmt: skip


def described(error: Exception) -> str:
    """An error of the user's code, as the end of its traceback would give it."""
    lines = traceback.format_exception_only(error)  # a SyntaxError's begin with its place, indented
    return f"{next(line for line in lines if not line.startswith(' ')).strip():.400}"
