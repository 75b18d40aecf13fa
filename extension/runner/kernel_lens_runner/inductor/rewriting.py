"""Rewrites a file that Inductor generated, so that Triton launches its kernels from the file's own lines.

Inductor would compile a copy of each kernel in its cache and launch it unseen, on the GPU that the file
names. Nothing heavy is imported here, since a file is read before PyTorch is.
"""

from __future__ import annotations

import ast
import re

_KERNELS = "_kernel_lens_kernels"
_GENERATED = re.compile(r"^(?:\w+ = async_compile\.triton|@triton_heuristics\.\w+)\(", re.MULTILINE)
_PREAMBLE = re.compile(r"from torch\._|\w+ = torch\.[\w.]+$|(?:del )?async_compile\b")
_KERNEL_PATH = "# kernel path: "
# These bindings need a build of PyTorch for CUDA, and a file is compiled without one too.
_PORTABLE = {
    "get_raw_stream": "lambda index: None",
    "empty_strided_cuda": f"{_KERNELS}.empty_strided",
}


def is_generated(text: str) -> bool:
    return ("async_compile" in text or "triton_heuristics" in text) and bool(_GENERATED.search(text))


def _called(node: ast.AST) -> str:
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def _placed(code: str, place: ast.stmt | ast.expr) -> ast.stmt:
    (statement,) = ast.parse(code).body
    for node in ast.walk(statement):
        ast.copy_location(node, place)
    return statement


def _expression(code: str, place: ast.expr) -> ast.expr:
    statement = _placed(code, place)
    assert isinstance(statement, ast.Expr)
    return statement.value


def heuristic_of(statement: ast.stmt) -> ast.Call | None:
    """The decorator that makes a function one of Inductor's kernels."""
    first = next(iter(statement.decorator_list), None) if isinstance(statement, ast.FunctionDef) else None
    is_heuristic = first is not None and _called(first).startswith(("triton_heuristics.", _KERNELS))
    return first if is_heuristic and isinstance(first, ast.Call) else None


def kernel_at(tree: ast.Module, line: int) -> str | None:
    """In a rewritten tree, the name of the generated kernel whose source has this line."""
    for statement in tree.body:
        if not statement.lineno <= line <= (statement.end_lineno or 0):
            continue
        if isinstance(statement, ast.FunctionDef) and heuristic_of(statement):
            return statement.name
        if isinstance(statement, ast.Assign) and _called(statement.value) == f"{_KERNELS}.in_string":
            return ast.unparse(statement.targets[0])
    return None


def is_preamble(statement: ast.stmt) -> bool:
    """Whether a statement is of those that every wrapper module has, needed or not.

    They start Inductor's compile workers, and some exist only in one version or build of PyTorch.
    """
    is_simple = isinstance(statement, (ast.ImportFrom, ast.Assign, ast.Expr, ast.Delete))
    return is_simple and bool(_PREAMBLE.match(ast.unparse(statement)))


def _kernel_path_above(lines: list[str], line: int) -> str | None:
    """Inductor's own copy of a kernel in a string, which a comment names."""
    for index in range(line - 2, -1, -1):
        if not lines[index].startswith("#"):
            break
        if lines[index].startswith(_KERNEL_PATH):
            return lines[index].removeprefix(_KERNEL_PATH).strip()
    return None


class _Rewriter(ast.NodeTransformer):
    def __init__(self, text: str) -> None:
        self._lines = text.split("\n")

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, str) and re.fullmatch(r"cuda:\d+", node.value):
            node.value = "cuda"
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        called = _called(node)
        if called == "async_compile.triton" and isinstance(source := node.args[-1], ast.Constant):
            path = _kernel_path_above(self._lines, node.lineno)
            code = f"{_KERNELS}.in_string({source.value!r}, {source.lineno}, __file__, __name__, {path!r})"
            return _expression(code, node)
        if called == "async_compile.multi_kernel":
            return _expression(f"{_KERNELS}.refuse_multi_kernel()", node)
        if called == "torch.cuda._DeviceGuard":
            return _expression(f"{_KERNELS}.on_current_device()", node)
        if called in ("torch.cuda.set_device", "triton_helpers.set_driver_to_gpu"):
            return _expression("None", node)
        if called == "device" and any(ast.unparse(each) == "type='cuda'" for each in node.keywords):
            return _expression("device('cuda')", node)
        return self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        name = getattr(node.targets[0], "id", "")
        return _placed(f"{name} = {_PORTABLE[name]}", node) if name in _PORTABLE else self.generic_visit(node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        name = node.names[0].asname or ""
        return _placed(f"{name} = {_PORTABLE[name]}", node) if name in _PORTABLE else node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        heuristic = heuristic_of(node)
        if not heuristic:
            return self.generic_visit(node)
        heuristic.args.insert(0, heuristic.func)
        heuristic.func = _expression(f"{_KERNELS}.decorator", heuristic)
        return node

    def visit_If(self, node: ast.If) -> ast.AST:
        # The file's own benchmark would read the command line, and time the whole call many times.
        if any(_called(getattr(each, "value", each)) == "compiled_module_main" for each in node.body):
            node.body = [_placed("call(get_args())", node.body[-1])]
        return self.generic_visit(node)


def _add_get_args(tree: ast.Module) -> None:
    """An older file makes its inputs in `benchmark_compiled_module`, before `fn = lambda: call([...])`."""
    functions = {each.name: each for each in tree.body if isinstance(each, ast.FunctionDef)}
    benchmark = functions.get("benchmark_compiled_module")
    if "get_args" in functions or not benchmark:
        return
    for index, statement in enumerate(benchmark.body):
        value = statement.value if isinstance(statement, ast.Assign) else None
        if isinstance(value, ast.Lambda) and isinstance(call := value.body, ast.Call) and call.args:
            made = _placed("def get_args(): pass", benchmark)
            assert isinstance(made, ast.FunctionDef)
            made.body = [*benchmark.body[:index], ast.copy_location(ast.Return(call.args[0]), statement)]
            tree.body.insert(tree.body.index(benchmark) + 1, made)
            return


def parse(text: str, file: str) -> ast.Module:
    """Parses any Python file. Only a generated one is changed, and each of its lines keeps its number."""
    tree = ast.parse(text, file)
    if not is_generated(text):
        return tree
    _Rewriter(text).visit(tree)
    _add_get_args(tree)
    futures = sum(getattr(each, "module", None) == "__future__" for each in tree.body)
    tree.body[futures:futures] = ast.parse(f"from {__package__} import kernels as {_KERNELS}").body
    return tree
