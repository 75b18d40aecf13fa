"""The top-level statements that some names need, so that a script's own work is left out."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

from ..inductor import rewriting
from .names import DEFINITIONS, bound_by, imported_by, names_in, own_nodes, read_by, root_of, stored_into

# A call such as `torch.manual_seed(0)` or `sys.path.insert(...)`, as opposed to one that does work.
_CONFIGURING = re.compile(
    r"_*(set|use|enable|disable|register|load_library|manual_seed|seed|filterwarnings|simplefilter"
    r"|insert|append|extend|update|addsitedir|define|impl)"
)
# The methods that start a decorated function, as opposed to configuring it.
_STARTING = ("run", "warmup", "main")


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) in (
        "__name__ == '__main__'",
        "'__main__' == __name__",
    )


def _bare_calls(nodes: Iterable[ast.AST]) -> Iterator[ast.Call]:
    return (node.value for node in nodes if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call))


class Outline:
    """A module's statements, by the names that each one provides."""

    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self.tree = rewriting.parse(text, file)
        self.statements = [
            part
            for whole in self.tree.body
            for part in (whole.orelse if isinstance(whole, ast.If) and _is_main_guard(whole) else [whole])
        ]
        self._imported = {name for statement in self.statements for name in imported_by(statement)}
        self._definitions = {node.name: node for node in self.statements if isinstance(node, DEFINITIONS)}
        bound = {name for statement in self.statements for name in bound_by(statement)}
        self.variables = bound - self._imported - self._definitions.keys()
        self._always: set[int] = set()
        self._providers: dict[str, set[int]] = defaultdict(set)
        self._reads = cache(lambda statement: read_by(statement, file))
        for index, statement in enumerate(self.statements):
            changed = self._changed_by(statement)
            for name in bound_by(statement) | changed:
                self._providers[name].add(index)
            is_future = isinstance(statement, ast.ImportFrom) and statement.module == "__future__"
            # A change to another module, such as to `os.environ`, may affect anything, so it always runs.
            if is_future or "*" in imported_by(statement) or changed & self._imported:
                self._always.add(index)

    def _changed_by(self, statement: ast.stmt) -> set[str]:
        if isinstance(statement, DEFINITIONS):
            # Such as `@operator.register_fake`.
            roots = {
                root_of(decorator) for decorator in statement.decorator_list if "." in ast.unparse(decorator)
            }
            return {root for root in roots if root and root not in self._imported}
        nodes = list(own_nodes(statement))
        names = self._changed_in(nodes)
        for call in _bare_calls(nodes):
            names |= self._changed_by_helper(call)
        for node in nodes:
            called = node.func if isinstance(node, ast.Call) else None
            if isinstance(called, ast.Name) and called.id in self._definitions:
                inner = ast.walk(self._definitions[called.id])
                names |= {name for each in inner if isinstance(each, ast.Global) for name in each.names}
        return names

    def _changed_in(self, nodes: list[ast.AST]) -> set[str]:
        names = stored_into(iter(nodes))
        for call in _bare_calls(nodes):
            names |= self._changed_by_call(call)
        # A change to a loop's variable is a change to what the loop iterates over. Inner loops come first.
        for loop in reversed([node for node in nodes if isinstance(node, ast.For)]):
            if names & names_in(loop.target):
                names |= names_in(loop.iter) - self._imported
        return names

    def _changed_by_helper(self, call: ast.Call) -> set[str]:
        """The names that a call such as `setup()` or `init_weights(model)` changes.

        A helper that uses the file's other functions counts as work, and is left out.
        """
        helper = self._definitions.get(getattr(call.func, "id", ""))
        if not isinstance(helper, ast.FunctionDef):
            return set()
        used = self._reads(helper)
        if any(
            not isinstance(self._definitions[name], ast.ClassDef) for name in used & self._definitions.keys()
        ):
            return set()
        changed = self._changed_in([node for each in helper.body for node in own_nodes(each)])
        given = dict(zip((each.arg for each in helper.args.args), call.args))
        given |= {each.arg: each.value for each in call.keywords if each.arg}
        roots = (root_of(given[name]) for name in changed & given.keys())
        return changed & used | {root for root in roots if root and root not in self._imported}

    def _changed_by_call(self, call: ast.Call) -> set[str]:
        called, root = call.func, root_of(call.func)
        name = called.attr if isinstance(called, ast.Attribute) else getattr(called, "id", "")
        if root is None or isinstance(called, ast.Subscript):
            return set()
        # PyTorch's in-place functions, such as `torch.nn.init.normal_(weight)`.
        if name.endswith("_") and root in self._imported:
            return {target for target in map(root_of, call.args[:1]) if target}
        if root in self._imported:
            return {root} if _CONFIGURING.match(name) else set()
        is_start = root in self._definitions and name in _STARTING
        return {root} if isinstance(called, ast.Attribute) and not is_start else set()

    def provides(self, name: str) -> bool:
        return name in self._providers

    def _closure_of(self, names: Iterable[str], indices: Iterable[int] = ()) -> list[ast.stmt]:
        chosen: set[int] = set()
        waiting = {
            *self._always,
            *indices,
            *(index for name in names for index in self._providers.get(name, ())),
        }
        while waiting:
            chosen.add(index := waiting.pop())
            for name in self._reads(self.statements[index]):
                waiting |= self._providers.get(name, set()) - chosen
        return [self.statements[index] for index in sorted(chosen)]

    def _builds_operators(self, statement: ast.stmt) -> bool:
        """Whether it loads an extension that is no module, itself or by calling a function of the file."""
        if isinstance(statement, DEFINITIONS):
            return False
        calls = (node for node in own_nodes(statement) if isinstance(node, ast.Call))
        helpers = filter(None, (self._definitions.get(getattr(call.func, "id", "")) for call in calls))
        # A function that also uses the operators is the script's own work.
        return any(
            isinstance(node, ast.keyword) and node.arg == "is_python_module"
            for each in (statement, *(helper for helper in helpers if not calls_operator(helper)))
            for node in ast.walk(each)
        )

    def needed_for(self, names: Iterable[str], uses_operators: bool = False) -> list[ast.stmt]:
        """The statements that the names need, in the file's order."""
        names = set(names)
        statements = self._closure_of(names)
        if not uses_operators and not any(map(calls_operator, statements)):
            return statements
        # `torch.ops` looks operators up by name, so the imports and decorators that register them are needed.
        registering = {
            name
            for statement in self.statements
            if imported_by(statement) or _is_registered(statement)
            for name in bound_by(statement)
        }
        building = [index for index, each in enumerate(self.statements) if self._builds_operators(each)]
        return self._closure_of(names | registering, building)

    def as_script(self) -> ast.Module:
        """A generated file, with only as much of its preamble as the rest needs."""
        rest = [each for each in self.tree.body if not rewriting.is_preamble(each)]
        kept = {*rest, *self.needed_for(name for each in rest for name in self._reads(each))}
        return ast.Module([each for each in self.tree.body if each in kept], [])

    def may_launch(self, name: str) -> bool:
        """Whether running the file as a script can get to a top-level name."""
        passive = (*DEFINITIONS, ast.Import, ast.ImportFrom)
        for statement in self.tree.body:
            if isinstance(statement, passive) or not any(
                isinstance(node, ast.Call) for node in ast.walk(statement)
            ):
                continue
            needed = [statement, *self.needed_for(self._reads(statement))]
            if any(name in bound_by(each) for each in needed):
                return True
            # A test runner finds its functions by itself.
            if self._reads(statement) & {"pytest", "unittest", "fire", "typer"}:
                return True
        return False


def calls_operator(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Attribute) and each.attr == "ops" for each in ast.walk(node))


def _is_registered(statement: ast.stmt) -> bool:
    decorators = statement.decorator_list if isinstance(statement, DEFINITIONS) else []
    return any(re.search(r"library|custom_op|triton_op|\bimpl\b", ast.unparse(each)) for each in decorators)


@lru_cache(maxsize=4)
def outline_of(text: str, file: str) -> Outline:
    return Outline(text, file)
