"""A user's function, packed so that it reaches any worker, with a digest that notices edits."""

import ast
import builtins
import functools
import hashlib
import inspect
import io
import itertools
import linecache
import marshal
import pickle
import site
import symtable
import sys
import sysconfig
import tokenize
import types
from annotationlib import ForwardRef
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gibbsga.errors import InputError

_MOST_BYTES = 10**7  # of one file
_PACKAGE = Path(__file__).parents[2]


@dataclass(frozen=True)
class Files:
    """The text of a Python file, and of the files beside it that it imports."""

    module: str
    function: str
    folder: Path
    sources: tuple[tuple[str, str], ...]  # module, text
    watched: tuple[str, ...]  # the texts of the packages beside it, which Python must find itself

    @property
    def digest(self) -> str:
        """Comments and layout do not count, and neither does where the files stand."""
        texts = *(text for _, text in self.sources), *self.watched
        return _digest([self.function, *(ast.unparse(ast.parse(text)) for text in texts)])

    def load(self) -> Any:
        return getattr(_execute(self, self.module), self.function)


@dataclass(frozen=True)
class Pickled:
    """A function that was defined in the user's script or notebook."""

    digest: str
    payload: bytes

    def load(self) -> Any:
        return pickle.loads(self.payload)


def from_file(reference: str, folder: Path) -> Files:
    """Read `file.py:function`, without executing any of it."""
    name, _, function = reference.rpartition(":")
    if not (name.endswith(".py") and function.isidentifier()):
        raise InputError(f'{reference!r} names no function; write it as "umda.py:evolve"')
    path = (folder / Path(name).expanduser()).absolute()
    sources, waiting, packages = {}, [path.stem], set()
    while waiting:
        module = waiting.pop()
        sources[module], imported = _read(path.with_stem(module))
        beside = (other for other in sorted(imported) if path.with_stem(other).is_file())
        waiting += [other for other in beside if other not in (*sources, *waiting)]
        packages |= {path.with_name(other.partition(".")[0]) for other in imported}
    defined = symtable.symtable(sources[path.stem], str(path), "exec").get_identifiers()
    if function not in defined:
        raise InputError(f"{path}: defines no {function}; check the name after the colon")
    inside = (each.rglob("*.py") for each in packages if (each / "__init__.py").is_file())
    watched = tuple(_read(file)[0] for file in sorted(itertools.chain(*inside)))
    return Files(path.stem, function, path.parent, tuple(sources.items()), watched)


def _read(path: Path) -> tuple[str, set[str]]:
    """A file's text, and the names of the modules that it imports."""
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path}: is over the limit of {_MOST_BYTES // 10**6} MB")
        with tokenize.open(path) as file:
            text = file.read()
        compile(text, str(path), "exec", dont_inherit=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path}: is not valid Python: {error}") from None
    imported = set()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            imported.add(node.module)
    return text, imported


def _execute(files: Files, name: str) -> types.ModuleType:
    """Run one of the files as a module, once in each process. Its imports find the others."""
    unique = f"{name}_{_digest([str(files)])}"
    if unique in sys.modules:
        return sys.modules[unique]
    sources, path = dict(files.sources), str(files.folder / f"{name}.py")

    def import_beside(wanted: str, *arguments: Any, **options: Any) -> types.ModuleType:
        if wanted in sources:
            return _execute(files, wanted)
        return builtins.__import__(wanted, *arguments, **options)

    module = sys.modules[unique] = types.ModuleType(unique)
    vars(module).update(__file__=path, __builtins__=vars(builtins) | {"__import__": import_beside})
    # Tracebacks and `inspect` then show the lines, even on a worker that cannot see the file.
    linecache.cache[path] = len(sources[name]), None, sources[name].splitlines(True), path
    try:
        exec(compile(sources[name], path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[unique]
        raise
    return module


def from_function(function: Callable[..., Any]) -> Pickled:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            if inspect.iscode(value):  # cloudpickle would drop the file's name, which errors give
                return marshal.loads, (marshal.dumps(value),)
            if isinstance(value, ForwardRef):  # it holds its whole scope
                return ForwardRef, (value.__forward_arg__,)
            try:
                return super().reducer_override(value)
            except NameError:  # it evaluates annotations, whose names may be for type checkers only
                return super().reducer_override(_unannotated(value))

    payload = io.BytesIO()
    modules: set[types.ModuleType] = set()
    digest = _digest(list(_describe(function, modules, set())))
    # Workers can import what is installed, but not the user's own modules.
    modules -= {sys.modules.get(name) for name in cloudpickle.list_registry_pickle_by_value()}
    try:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        Pickler(payload).dump(function)
        return Pickled(digest, payload.getvalue())
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"cannot be sent to workers ({error}); make that object inside the function"
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _unannotated(function: types.FunctionType) -> types.FunctionType:
    twin = types.FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
        function.__kwdefaults__,
    )
    vars(twin).update(vars(function))
    return twin


def _describe(value: Any, modules: set[types.ModuleType], seen: set[int]) -> Iterator[str]:
    """Texts that change when the user's code, or a value that it uses, does.

    The user's own modules that are met on the way are added to `modules`.
    """
    if value is None or isinstance(value, bool | int | float | complex | str | bytes | range):
        yield repr(value)
    elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        yield f"{value.dtype}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, set | frozenset):
        yield from sorted(text for item in value for text in _describe(item, modules, seen))
    elif id(value) not in seen:
        seen.add(id(value))
        home = value if inspect.ismodule(value) else inspect.getmodule(value)
        if own := not is_installed(getattr(home, "__file__", None), home):
            modules.update([home] if home else [])
        yield getattr(value, "__qualname__", type(value).__qualname__)
        for part in _parts(value, own):
            yield from _describe(part, modules, seen)


def _parts(value: Any, own: bool) -> list[Any]:
    """What a value is made of. Installed libraries are known by name only."""
    if isinstance(value, Mapping):
        return [part for item in value.items() for part in item]
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if inspect.iscode(value):
        return [value.co_code, value.co_names, value.co_consts]
    wrapped = [value.__wrapped__] if hasattr(value, "__wrapped__") else []
    if not own:
        return wrapped
    if inspect.isfunction(value):
        used = [value.__globals__.get(name) for name in sorted(_names(value.__code__))]
        closed = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, *used, *closed]
    members = dict(getattr(value, "__dict__", {}))
    members.pop("__annotate_func__", None)  # it holds the number of a class's first line
    named = [item for name, item in members.items() if callable(item) or not name.startswith("__")]
    return [*wrapped, *named, *getattr(value, "__bases__", [type(value)])]


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if inspect.iscode(constant))
    return set(code.co_names).union(*inner)


def is_installed(file: str | None, module: types.ModuleType | None = None) -> bool:
    """Whether code belongs to Python, a library or gibbsga, and so is not the user's."""
    if file is None:  # a built-in module, or the user's notebook
        return module is not None and module.__name__ != "__main__"
    libraries = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()
    return any(Path(file).is_relative_to(str(top)) for top in (*libraries, _PACKAGE))


def _digest(texts: list[str]) -> str:
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:16]
