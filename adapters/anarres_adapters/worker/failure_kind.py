"""Why an environment failed: this machine lacks something, or its code is wrong.

The `unchecked` setting excuses the first and never the second. `of_exception` runs in the worker. `of_text`
is for failures that leave only a message: a crash, a server's log, another program's error.
"""

import ast
import difflib
import importlib.util
import linecache
import os
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Literal

from anarres_adapters.worker import places, watch

FailureKind = Literal["missing", "bug", "unknown"]

_BUGS = (NameError, SyntaxError, AttributeError, TypeError, LookupError, ArithmeticError, RecursionError)
_WHOLE = ("gymnasium", "numpy")
"""Packages of which no part is installed separately."""
_NAMED_BUG = re.compile(
    r"\b(?:Name|UnboundLocal|Syntax|Indentation|Tab|Attribute|Type|Key|Index|ZeroDivision|Recursion)Error: "
    r"|cannot import name|has no attribute|is not defined"
)
# What MuJoCo, PyOpenGL and PyTorch leave undefined where they find no OpenGL or CUDA.
_NATIVE_NAME = re.compile(r"GLContext|(?:e?gl|glfw|OSMesa)[A-Z]\w+|_cuda_\w+")
# Not a bare "driver", "device" or "library": an environment's own messages may be about those.
_RESOURCE = re.compile(
    r"\b(?:[gtn]pus?|cuda\w*|cudnn|nvidia|nvml|rocm|mps|vulkan|accelerators?|licen[cs]es?|activation key"
    r"|(?:no|video|audio|graphics|metal|usb) (?:such )?(?:device|driver)s?|device (?:is )?(?:not|unavailable)"
    r"|display|x11|x server|xcb|wayland|(?:open)? ?gl|egl|glx|glfw|glew|os ?mesa|docker|roms?"
    r"|(?:shared|dynamic|native|load|find) (?:object|library)|dlopen|dll|dylib|lib[\w+-]+\.so)\b"
)
_ABSENCE = re.compile(
    r"\b(?:no|not|none|cannot|\w+n't|without|needs?|needed|requires?|required|missing|lacks?|unavailable"
    r"|unable|failed|expired|insufficient|is available|device count)\b"
)
_ALWAYS_MISSING = re.compile(
    r"no module named|not installed|pip install|connection refused|invalid device ordinal|glad load gl"
    r"|invalid licen[cs]e|undefined symbol"
)


def excuses(kind: FailureKind, built_before: bool) -> bool:
    """Whether `unchecked` covers a failure. An id that is in the snapshot must show what it lacks here."""
    return kind == "missing" or (kind == "unknown" and not built_before)


def of_text(message: str) -> FailureKind:
    if _NAMED_BUG.search(message):
        return "bug"
    return "missing" if _tells_of_absence(message) else "unknown"


def of_exception(error: BaseException) -> FailureKind:
    """Looks at its causes too, since `except ImportError: raise RuntimeError(...)` is common."""
    with watch.unobserved():
        kinds = [(each, _kind(each)) for each in _chain(error)]
    for each, kind in kinds:
        # Code may probe with `getattr` or a lookup and handle the error. It never means a wrong name.
        is_decisive = isinstance(each, _BUGS if each is error else (NameError, SyntaxError))
        if kind == "bug" and (is_decisive or isinstance(each, ImportError)) and not _is_fallback(each, error):
            return "bug"
    found = {kind for _, kind in kinds}
    return "missing" if "missing" in found else "bug" if "bug" in found else "unknown"


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) is not None and cause not in chain:
        chain.append(cause)
    return chain


def _is_fallback(earlier: BaseException, error: BaseException) -> bool:
    """`try: from .sim import x` / `except ImportError: from sim import x`: only the last import counts."""
    is_retried = isinstance(error, ImportError) and error.name is not None
    return earlier is not error and isinstance(earlier, ImportError) and is_retried


def _kind(error: BaseException) -> FailureKind:
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [index for index, (frame, _) in enumerate(frames) if places.is_users(frame.f_code.co_filename)]
    frame, number = frames[own[-1]] if own else (None, 0)
    line = linecache.getline(frame.f_code.co_filename, number) if frame else ""
    if isinstance(error, SyntaxError) and places.is_users(error.filename or "<string>"):
        return "bug"
    if any(_imports_a_library(inner) for inner, _ in frames[own[-1] + 1 if own else 0 :]):
        return "missing"  # PyOpenGL without a driver raises AttributeError
    if isinstance(error, ImportError):
        return _import_kind(error, frame)
    if isinstance(error, (NameError, AttributeError)) and frame and _uses_failed_import(frame, line):
        return "missing"
    if isinstance(error, AttributeError) and _NATIVE_NAME.fullmatch(error.name or ""):
        in_library = frames and places.is_installed(frames[-1][0].f_code.co_filename)
        return "missing" if in_library or error.name == "GLContext" else "bug"
    if isinstance(error, KeyError) and frames and frames[-1][0].f_globals.get("__name__") == "os":
        return of_text(f"no variable {error}")
    if isinstance(error, _BUGS):
        return "bug"
    if isinstance(error, FileNotFoundError) and isinstance(error.filename, (str, os.PathLike)):
        is_program = frames and frames[-1][0].f_globals.get("__name__") == "subprocess"
        return "missing" if is_program or not _belongs_in_git(os.fsdecode(error.filename)) else "bug"
    said = f"{type(error).__name__}: {error}"
    if isinstance(error, AssertionError) and not error.args:  # assert torch.cuda.is_available()
        said += line
    kind = of_text(said)
    return "bug" if kind == "unknown" and isinstance(error, ValueError) else kind


def _tells_of_absence(message: str) -> bool:
    """`NoSuchDisplayException` and `CUDA_ERROR_NO_DEVICE` count by their words."""
    message = re.sub(r" \(at .*?:\d+\)", "", message)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", message).lower()
    return bool(_ALWAYS_MISSING.search(words) or (_RESOURCE.search(words) and _ABSENCE.search(words)))


def _imports_a_library(frame: FrameType) -> bool:
    return frame.f_code.co_name == "<module>" and places.is_installed(frame.f_code.co_filename)


def _import_kind(error: ImportError, frame: FrameType | None) -> FailureKind:
    if error.name and (unnamed := re.match(r"cannot import name '(\w+)'", str(error))):
        return _submodule_kind(error.name, unnamed[1])
    if not isinstance(error, ModuleNotFoundError) or not error.name:
        # Otherwise an extension failed to load its shared library, or the code says what to install.
        return "bug" if re.match("cannot import name|attempted relative import", str(error)) else "missing"
    parent, _, name = error.name.rpartition(".")
    return _submodule_kind(parent, name) if parent else _module_kind(name, frame)


def _submodule_kind(parent: str, name: str) -> FailureKind:
    module = sys.modules.get(parent)
    folders = list(getattr(module, "__path__", ()))
    if not folders or parent.partition(".")[0] in _WHOLE:
        return "bug"
    if not all(map(places.is_installed, folders)):
        return "missing" if any(_is_unbuilt_extension(folder, name) for folder in folders) else "bug"
    # It may be a part that is installed separately, such as `mujoco.mjx`.
    is_typo = not name.islower() or _is_misspelt(name, [*dir(module), *_modules_in(folders)])
    return "bug" if is_typo else "missing"


def _module_kind(name: str, frame: FrameType | None) -> FailureKind:
    roots = [folder for folder in map(os.path.abspath, sys.path) if places.is_users(folder)]
    if any(_is_unbuilt_extension(root, name) for root in roots):
        return "missing"
    importer = frame.f_code.co_filename if frame else ""
    # A wrapper is often named after the library that it imports.
    beside = [it for it in _modules_in([os.path.dirname(importer)]) if not importer.endswith(f"/{it}.py")]
    files = (f"{name}.py", f"{name}/__init__.py")
    is_own = (
        name in beside
        or _is_misspelt(name, [*beside, *_modules_in(roots)])
        or any(_git(root, "log", "-1", "--format=%h", "--", *files) for root in roots)  # moved or deleted
    )
    # One changed letter is no sign here: `typer` is not a misspelling of `types`.
    common = [
        other
        for other in (*sys.stdlib_module_names, *_WHOLE)
        if len(other) > 4 and (len(other) != len(name) or sorted(other) == sorted(name))
    ]
    return "bug" if is_own or _is_misspelt(name, common, 0.8) else "missing"


def _is_misspelt(name: str, names: Iterable[str], cutoff: float = 0.75) -> bool:
    """`PyQt6` beside `PyQt5`, or `_sim` beside `sim`, is another module."""
    marks = "_0123456789"
    alike = [it for it in names if abs(len(it) - len(name)) < 2 and it.strip(marks) != name.strip(marks)]
    return bool(difflib.get_close_matches(name, alike, n=1, cutoff=cutoff))


def _modules_in(folders: Iterable[str]) -> list[str]:
    return [
        name.removesuffix(".py")
        for folder in filter(os.path.isdir, folders)
        for name in os.listdir(folder)
        if name.endswith(".py") or os.path.isfile(os.path.join(folder, name, "__init__.py"))
    ]


def _is_unbuilt_extension(folder: str, name: str) -> bool:
    """A module that is compiled or generated, so that a clone lacks it."""
    stem = os.path.join(folder, name)
    if any(os.path.exists(f"{stem}.{suffix}") for suffix in ("pyx", "pyi", "c", "cc", "cpp", "cu")):
        return True
    if name.startswith("_") and not _is_misspelt(name, _modules_in([folder])):
        return True
    ignored = _git(folder, "check-ignore", "--", ".", f"{name}.py", f"{name}/__init__.py").split("\n")
    return ignored[0] not in ("", ".")  # a pinned commit's whole folder is ignored


def _belongs_in_git(path: str) -> bool:
    """Whether a clone would have it: it lies in the project, and is not ignored."""
    path = os.path.abspath(path)
    is_inside = places.is_within(path, _git(".", "rev-parse", "--show-toplevel") or os.getcwd())
    return is_inside and places.is_users(path) and not _git(".", "check-ignore", "--", path)


def _git(folder: str, *words: str) -> str:
    return watch.output_of(["git", "-C", folder, *words]).strip()


def _uses_failed_import(frame: FrameType, line: str) -> bool:
    """`try: import cupy` / `except ImportError: cupy = None`, and then `cupy.zeros(3)`."""
    unbound = {name for name in re.findall(r"\w+", line) if frame.f_globals.get(name) is None}
    source = "".join(linecache.getlines(frame.f_code.co_filename))
    try:
        return any(
            name in unbound and package not in sys.modules and not importlib.util.find_spec(package)
            for name, package in _imported_names(ast.parse(source))
        )
    except (SyntaxError, ValueError, ImportError):
        return False


def _imported_names(tree: ast.AST) -> Iterator[tuple[str, str]]:
    """Each name that an import within a `try` binds, with the package that it comes from."""
    tried = (node for block in ast.walk(tree) if isinstance(block, ast.Try) for node in ast.walk(block))
    for node in tried:
        if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and not node.level):
            for alias in node.names:
                module = getattr(node, "module", None) or alias.name
                yield alias.asname or alias.name.partition(".")[0], module.partition(".")[0]
