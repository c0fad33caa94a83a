"""A matplotlib back end that saves what would be shown, unless the code has saved it itself."""

from __future__ import annotations

import os
from itertools import count
from typing import Any
from weakref import WeakSet

from matplotlib import font_manager, rcParams
from matplotlib._pylab_helpers import Gcf
from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

CHINESE_FONTS = {
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Hiragino Sans GB"),
    *("Microsoft YaHei", "SimHei", "WenQuanYi Micro Hei", "Arial Unicode MS"),
}
# matplotlib looks along this list for each glyph that its own font lacks.
_installed = {font.name for font in font_manager.fontManager.ttflist}
rcParams["font.family"] = [*rcParams["font.family"], *sorted(CHINESE_FONTS & _installed)]

_saved: WeakSet[Figure] = WeakSet()
_last_shown: list[Figure] = []


def save_open_figures() -> None:
    figures = [manager.canvas.figure for manager in Gcf.get_all_fig_managers()]
    Gcf.destroy_all()
    for figure in (figure for figure in figures if figure.axes):
        _last_shown[:] = [figure]
        if figure not in _saved:
            folder = os.environ["SANDBOX_FIGURES"]
            paths = (os.path.join(folder, f"figure-{number}.png") for number in count(1))
            path = next(path for path in paths if not os.path.lexists(path))
            figure.savefig(path, dpi=144, bbox_inches="tight")
            print(f"The figure was saved as {os.path.basename(path)}.")


class Manager(FigureManagerBase):
    def show(self) -> None:
        pass

    @classmethod
    def pyplot_show(cls, *, block: bool | None = None) -> None:
        save_open_figures()


class FigureCanvas(FigureCanvasAgg):
    manager_class = Manager

    def print_figure(self, filename: Any, *args: Any, **kwargs: Any) -> Any:
        if _last_shown and not (self.figure.axes or self.figure.get_children()[1:]):
            # `savefig` after `show`, or in a later call, means that figure and not a blank one.
            return _last_shown[0].canvas.print_figure(filename, *args, **kwargs)
        if isinstance(filename, (str, os.PathLike)):
            _saved.add(self.figure)
        return super().print_figure(filename, *args, **kwargs)
