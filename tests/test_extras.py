"""The README's test command imports each module for its doctests, with no extra but `test`."""

import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

import tinygrad_edu

EXTRAS = ("numba", "anywidget", "torch", "huggingface_hub", "playwright")


def test_each_collected_module_imports_without_the_extras(pytestconfig):
    package, ignored = Path(tinygrad_edu.__file__).parent, pytestconfig.getoption("ignore_glob")
    modules = [
        ".".join(path.relative_to(package.parent).with_suffix("").parts)
        for path in package.rglob("[!_]*.py")
        if not any(fnmatch(path.as_posix(), pattern) for pattern in ignored)
    ]
    assert "tinygrad_edu.compiler.native.lowering" in modules
    script = f"import sys\nsys.modules.update(dict.fromkeys({EXTRAS}))\n"
    script += "for name in sys.stdin.read().split(): __import__(name)"
    subprocess.run([sys.executable, "-c", script], input=" ".join(modules), text=True, check=True)
