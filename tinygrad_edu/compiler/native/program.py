"""A program of Numba loops and matrix products, which work in memory that was laid out before."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from tinygrad_edu.compiler import lines
from tinygrad_edu.compiler.lines import Line, Listing
from tinygrad_edu.compiler.native import loops
from tinygrad_edu.compiler.native.fusion import Loop, Stage, fuse, made_by
from tinygrad_edu.compiler.native.lowering import halves, in_rows, join
from tinygrad_edu.compiler.native.memory import Buffer, Window, arrange, new_arena
from tinygrad_edu.compiler.program import Program
from tinygrad_edu.convert import Array

SMALL_ARENA = 1 << 20  # bytes, which are not worth giving back


class NativeProgram(Program):
    def prepare(self) -> None:
        if self._globals["arena"] is None:
            arena = new_arena(self._arena_size)
            views = {name: w.on(arena, w.buffer.offset) for w, name in self._static.items()}
            self._globals.update(views, arena=arena)

    def release(self) -> None:
        if self._arena_size > SMALL_ARENA:
            self._globals.update(dict.fromkeys(["arena", *self._static.values()]))

    def _write(self, listing: Listing, donors: dict[int, int]) -> None:
        stages = fuse(listing)
        self._globals["arena"] = None
        self._windows: dict[Line, Window] = {}
        self._static: dict[Window, str] = {}  # the views of the arena that are in use
        self._flat: dict[Buffer, str] = {}  # the other buffers, as vectors
        self._users: dict[Line, list[Stage]] = defaultdict(list)
        for stage in stages:
            for line in made_by(stage):
                self._names[line] = f"v{len(self._names)}"
            for x in stage.operands:
                self._users[x].append(stage)
        self._outputs = list(map(lines.root_of, listing.outputs))
        self._donors = self._find_donors(listing, donors, stages)
        self._homes = self._find_homes(stages)
        stages.sort(key=self._overwrites)
        self._time = 0
        for line in listing.inputs:
            self._own_buffer(line)
        for self._time, stage in enumerate(stages):
            if isinstance(stage, Loop):
                self._loop(stage)
            else:
                self._line(stage)
            for window in filter(None, map(self._windows.get, [*stage.operands, *made_by(stage)])):
                window.buffer.last = self._time
        for k, line in enumerate(listing.outputs):
            if (donor := self._donors.get(lines.root_of(line))) is not None:
                listing.outputs[k] = donor
                self.donated.append(donor.args[0])
        handed_out = (self._windows.get(x) for x in listing.outputs if x.shape)
        assert not any(window and window.buffer.is_static for window in handed_out)
        self._arena_size = arrange(list({w.buffer: None for w in self._static}))

    # Planning

    def _find_donors(
        self, listing: Listing, donors: dict[int, int], stages: list[Stage]
    ) -> dict[Line, Line]:
        """For new state that a last loop computes, the old array, which that loop may overwrite."""
        found: dict[Line, Line] = {}
        last = [s for s in stages if isinstance(s, Loop) and len(s.shape) == 1 and self._is_last(s)]
        calls = (s for s in stages if isinstance(s, Line) and not lines.is_view(s))
        unseen = {lines.root_of(x) for s in calls if lines.may_share(s) for x in s.operands}
        for k, i in donors.items():
            new, old, root = listing.outputs[k], listing.inputs[i], self._outputs[k]
            loop = next((loop for loop in last if root in loop.lines), None)
            reads = [
                (other, x) for other in last for x in other.operands if lines.root_of(x) is old
            ]
            if (
                loop
                and old not in unseen  # such as np.flip's view
                and self._outputs.count(root) == 1
                and (root.shape, old.size) == (loop.shape, root.size)
                and list(old.order) == sorted(old.order)
                and _is_all_of(new, root)
                and all(other is loop and _is_all_of(x, old) for other, x in reads)
            ):
                found[root] = old
        return found

    def _is_last(self, stage: Stage) -> bool:
        """Whether it can run after the program returns, as nothing reads or copies its results."""
        users = (user for line in made_by(stage) for user in self._users[line])
        return all(line.shape for line in made_by(stage)) and all(
            isinstance(u, Line)
            and lines.is_view(u)
            and (u.function is not lines.reshape or len(u.args[0].shape) == 1)
            and self._is_last(u)
            for u in users
        )

    def _overwrites(self, stage: Stage) -> bool:
        """Whether it is such a loop, or a view of its results. These come last."""
        root = lines.root_of(stage) if isinstance(stage, Line) else None
        loop = stage if root is None else self._loops.get(root)
        return isinstance(loop, Loop) and any(line in self._donors for line in loop.lines)

    def _find_homes(self, stages: list[Stage]) -> dict[Line, tuple[Line, Any]]:
        """The pieces of joins that can be computed in their place, and will last there."""
        self._loops = {x: s for s in stages if isinstance(s, Loop) for x in s.lines}
        homes: dict[Line, tuple[Line, Any]] = {}
        calls = [s for s in stages if isinstance(s, Line)]
        overwritten = {line.args[0] for line in calls if line.function in lines.WRITES}
        for whole in (x for x in calls if x.function is join and x not in overwritten):
            for index, piece in zip(whole.args[2], whole.args[3:], strict=True):
                if len(whole.shape) == 1 and piece.function is lines.reshape:
                    piece = piece.args[0]
                is_dense = len(whole.shape) == 1 or piece.function not in lines.REDUCTIONS
                can_move = piece in self._loops or _is_product(piece) or piece.function is join
                if can_move and is_dense and piece.shape and not {piece, whole} & {*self._outputs}:
                    homes.setdefault(piece, (whole, index))
        return homes

    def _wanted_order(self, product: Line) -> tuple[int, ...] | None:
        """The layout in which it can be transposed and reshaped without a copy, if BLAS allows."""
        ndim = len(product.shape)
        for turned in self._views(product, lines.transpose):
            if self._views(turned, lines.reshape) and turned.args[1][-1] >= ndim - 2:
                return turned.args[1]  # type: ignore[no-any-return]
        for images in self._views(product, lines.reshape):  # whose batch may be wanted last
            is_split = ndim == 2 and images.shape[:1] == product.shape[:1]
            if is_split and any(x.args[1][-1] == 0 for x in self._views(images, lines.transpose)):
                return 1, 0
        return None

    def _views(self, line: Line, function: Any) -> list[Line]:
        return [x for x in self._users[line] if isinstance(x, Line) and x.function is function]

    def _own_buffer(self, line: Line) -> None:
        """For an array that we did not allocate, whose layout is taken to be as it was traced."""
        if line.kind is np.ndarray and line.shape:
            self._windows[line] = Buffer(line, line.order, False, self._time, self._time).whole()

    def _allocate(self, line: Line, order: tuple[int, ...] | None = None) -> Window:
        if line in self._windows:
            return self._windows[line]
        if line in self._homes:
            whole, index = self._homes[line]
            window = self._allocate(whole).through(lambda x: x[index].reshape(line.shape))
            assert window is not None
        else:
            order = tuple(range(len(line.shape))) if order is None else order
            is_static = lines.root_of(line) not in self._outputs or not line.shape
            window = Buffer(line, order, is_static, self._time, self._time).whole()
            if line in self._donors:
                self._body.append(
                    f"{self._names[line]} = {self._names[self._donors[line]]}.ravel()"
                )
            elif not is_static:
                stored = [line.shape[axis] for axis in order]
                back = f".transpose({np.argsort(order).tolist()})" * (list(order) != sorted(order))
                empty = self._global(partial(np.empty, tuple(stored), line.dtype))
                self._body.append(f"{self._names[line]} = {empty}(){back}")
        self._windows[line] = window
        if line.function is join and line.args[1] is not None:
            self._body.append(f"{self._array(line)}.fill({self._global(line.args[1])})")
        return window

    # Writing

    def _text(self, x: Any) -> str:
        return self._array(x) if type(x) is Line and x.shape else super()._text(x)

    def _array(self, line: Line) -> str:
        window = self._windows.get(line)
        return self._view(window) if window and window.buffer.is_static else self._names[line]

    def _view(self, window: Window) -> str:
        return self._static.setdefault(window, f"s{len(self._static)}")

    def _vector(self, line: Line) -> str:
        """The stretch of memory in which a line lies."""
        window = self._windows[line].flat()
        if (buffer := window.buffer).is_static:
            return self._view(window)
        if buffer not in self._flat:
            order = f".transpose({buffer.order})" * (list(buffer.order) != sorted(buffer.order))
            self._flat[buffer] = f"f{len(self._flat)}"
            self._body.append(f"{self._flat[buffer]} = {self._names[buffer.owner]}{order}.ravel()")
        return self._flat[buffer] + f"[{window.start}:]" * bool(window.start)

    def _line(self, line: Line) -> None:
        function, args = line.function, line.args
        if lines.is_view(line) and args[0] in self._windows and line.size:
            window = self._windows[args[0]].through(lambda x: function(x, *args[1:]))
            if window is None:
                window = self._allocate(line).through(lambda x: x.reshape(args[0].shape))
                target = f"{self._names[line]}.reshape({args[0].shape})"
                target = self._view(window) if window and window.buffer.is_static else target
                self._body.append(f"{target}[...] = {self._text(args[0])}")
                return
            self._windows[line] = window
            is_in_loops = all(isinstance(user, Loop) for user in self._users[line])
            if not window.buffer.is_static and not (
                is_in_loops and self._users[line] and lines.root_of(line) not in self._outputs
            ):
                self._call(line)
        elif function is in_rows:
            self._allocate(line)
            self._body.append(f"{self._text(line)}[...] = {self._text(args[0])}")
        elif function is join:
            whole = self._allocate(line)
            for index, piece in zip(args[2], args[3:], strict=True):
                self._copy_in(line, whole, index, piece)
        elif _is_product(line):
            self._product(line)
        else:
            self._call(line)
            self._own_buffer(line)
            base = self._windows.get(args[0]) if function in lines.WRITES else None
            if base and base.buffer.is_static and line not in self._outputs:
                self._windows[line] = base
            elif base or lines.may_share(line):
                name = self._names[line]
                self._body.append(f"{name} = {self._global(_outside)}({name}, arena)")

    def _product(self, line: Line) -> None:
        window, parts = self._allocate(line, self._wanted_order(line)), halves(line)
        is_small = window.strides == (line.shape[-1], 1) and line.args[0].size < 4096 and not parts
        is_plain = all(len(x.shape) == 2 and x.dtype == line.dtype for x in line.args)
        product = self._global(np.ndarray.dot if is_small and is_plain else np.matmul)
        a, b, out = map(self._text, (*line.args, line))
        indices = (map(self._global, part) for part in parts)
        calls = [f"{product}({a}[{i}], {b}[:, {j}], {out}[{i}, {j}])" for i, j in indices]
        self._body += calls or [f"{product}({a}, {b}, {out})"]

    def _copy_in(self, line: Line, whole: Window, index: Any, piece: Line) -> None:
        slot = whole.through(lambda x: x[index].reshape(piece.shape))
        if slot is None or slot == self._windows.get(piece):
            return
        if slot.buffer.is_static:
            self._body.append(f"{self._view(slot)}[...] = {self._text(piece)}")
        else:
            flat = ".ravel()" * (len(line.shape) == 1 and len(piece.shape) > 1)
            self._body.append(
                f"{self._names[line]}[{self._global(index)}] = {self._text(piece)}{flat}"
            )

    def _loop(self, loop: Loop) -> None:
        read = [x for x in loop.operands if x.shape]
        dense = [self._windows[x] for x in read if x.shape == loop.shape]
        dense = [w for w in dense if all(w.strides)] or dense
        order = dense[0].order if dense else tuple(range(len(loop.shape)))
        accesses = {x: self._windows[x].access(loop.shape) for x in read}
        stored = [x for x in loop.lines if self._users[x] or x in self._outputs]
        for line in stored:
            accesses[line] = self._stored(line, loop, order).access(loop.shape)
        overwriting = {x: x for x in stored if x in self._donors}
        for new in list(overwriting):
            overwriting |= {x: new for x in read if lines.root_of(x) is self._donors[new]}
        source, arguments = loops.write_loop(loop.lines, loop.shape, order, accesses, overwriting)
        texts = [
            self._vector(x) if type(x) is Line and x in accesses else self._text(x)
            for x in arguments
        ]
        kernel = self._global(loops.load(source))
        if overwriting:
            self._body.append(f"late{self._time} = {', '.join([kernel, *texts])}")
            self._actions.append(f"late{self._time}")
        else:
            self._body.append(f"{kernel}({', '.join(texts)})")
        for line in (x for x in stored if not x.shape):
            self._body.append(f"{self._names[line]} = {self._vector(line)}[0]")

    def _stored(self, line: Line, loop: Loop, order: tuple[int, ...]) -> Window:
        """A result's window, with the loop's axes."""
        if line.function not in lines.REDUCTIONS or line.kwargs["keepdims"]:
            return self._allocate(line, order)
        kept = [axis for axis in range(len(order)) if axis not in line.kwargs["axis"]]
        window = self._allocate(line, tuple(kept.index(axis) for axis in order if axis in kept))
        shape, strides = [1] * len(order), [0] * len(order)
        for axis, n, stride in zip(kept, window.shape, window.strides, strict=True):
            shape[axis], strides[axis] = n, stride
        return Window(window.buffer, window.start, tuple(shape), tuple(strides))


def _is_product(line: Line) -> bool:
    return (
        line.function is np.matmul
        and not line.kwargs
        and bool(line.shape)
        and line.size > 0
        and all(type(x) is Line for x in line.args)
    )


def _is_all_of(view: Line, root: Line) -> bool:
    return view is root or (view.function is lines.reshape and view.args[0] is root)


def _outside(result: Any, arena: Array) -> Any:
    """A call may give a view of its operand, whose place in the arena will be used again."""
    if isinstance(result, tuple | list):
        return [_outside(part, arena) for part in result]
    return result.copy("K") if np.may_share_memory(result, arena) else result
