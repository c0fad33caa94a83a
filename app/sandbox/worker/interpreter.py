"""The model's Python: one namespace for all calls, and the manners of a notebook."""

from __future__ import annotations

import _ast as ast  # the `ast` module would cost a megabyte, and only the classes are needed
import builtins
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CO_COROUTINE = 0x80
FIGURES = f"{__package__}.figures"
NO_FORK_BY_DEFAULT = sys.platform == "linux" and sys.version_info >= (3, 14)
sources: dict[str, str] = {}


def no_input(prompt: object = "") -> str:
    if sys.stdin is sys.__stdin__:
        raise EOFError("nobody can type here: put the values into the code, and do not use input()")
    return real_input(prompt)


real_input = input


def shell(command: str) -> None:
    import importlib
    import subprocess

    status = subprocess.call(command, shell=True)
    importlib.invalidate_caches()
    if status:
        print(f"[exit code {status}]")


def parse(code: str, name: str) -> Any:
    """Lines such as `!pip install x` are translated, but only where Python itself refuses them."""
    lines = code.split("\n")
    while True:
        try:
            return compile("\n".join(lines), name, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
        except SyntaxError as error:
            index = min(error.lineno or 1, len(lines)) - 1
            command = lines[index].strip()
            indent = lines[index][: lines[index].find(command)]
            if command.startswith(("!", "%pip ", "pip install ")):
                lines[index] = f"{indent}__shell__({command.lstrip('!%')!r})"
            elif command.startswith("%matplotlib"):
                lines[index] = f"{indent}pass"
            else:
                raise


def evaluate(tree: Any, name: str, mode: str, namespace: dict[str, Any]) -> Any:
    compiled = compile(tree, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    value = eval(compiled, namespace)
    if compiled.co_flags & CO_COROUTINE:
        import asyncio

        return asyncio.run(value)
    return value


def is_write_count(expression: Any, value: object) -> bool:
    """`open(name, "w").write(text)` gives a number that a model would take for a result."""
    method = getattr(getattr(expression, "func", None), "attr", "")
    return isinstance(value, int) and method in ("write", "write_text", "write_bytes", "writerow")


def execute(code: str, namespace: dict[str, Any]) -> None:
    name = f"<call {len(sources) + 1}>"
    sources[name] = code
    tree = parse(code, name)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    evaluate(tree, name, "exec", namespace)
    if last:
        value = evaluate(ast.Expression(last.value), name, "eval", namespace)
        if value is not None and not is_write_count(last.value, value):
            print(repr(value))


def report(error: BaseException) -> None:
    import linecache
    import traceback

    for name, code in sources.items():
        linecache.cache[name] = (len(code), None, code.splitlines(True), name)
    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [frame for frame in summary.stack if frame.filename != __file__]
    os.write(2, "".join(summary.format()).encode(errors="backslashreplace"))


def run(code: str, namespace: dict[str, Any]) -> int:
    for finder in sys.path_importer_cache.values():  # modules may have appeared since
        getattr(finder, "invalidate_caches", int)()
    if NO_FORK_BY_DEFAULT and ("multiprocessing" in code or "ProcessPool" in code):
        import multiprocessing

        # Python 3.14's default, a fork server, knows no function that was defined in a call.
        if not multiprocessing.get_start_method(allow_none=True):
            multiprocessing.set_start_method("fork")
    try:
        execute(code, namespace)
    except SystemExit as stop:
        if not isinstance(stop.code, (int, type(None))):
            print(stop.code)
            return 1
        if stop.code:
            return int(stop.code)
    if FIGURES in sys.modules:
        sys.modules[FIGURES].save_open_figures()
    return 0


def main() -> None:
    token, pid = sys.argv.pop().encode(), os.getpid()
    requests, marks = os.fdopen(os.dup(0), "rb"), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    module = sys.modules["__main__"] = type(sys)("__main__")
    vars(builtins).update(input=no_input, __shell__=shell, display=print)
    os.environ.update(MPLBACKEND=f"module://{FIGURES}", SANDBOX_FIGURES=os.getcwd())
    sys.path[0] = ""
    while size := requests.readline():
        code = requests.read(int(size)).decode()
        try:
            status = run(code, vars(module))
        except BaseException as error:
            status = 1
            report(error)
        if os.getpid() != pid:  # the code forked, and this is the child
            os._exit(status)
        os.write(marks, b"\x1e%s%d\n" % (token, status))
