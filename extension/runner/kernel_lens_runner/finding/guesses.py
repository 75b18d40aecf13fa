"""Values for a wrapper's parameters, from their names and annotations and from how the code uses them.

Every size is the same `n` unless the code names the dimensions, so that tensors fit each other.
"""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass

from .pointers import Use

_TENSOR_ATTRIBUTES = set(
    "shape size stride numel dim ndim dtype device is_cuda view reshape contiguous is_contiguous data_ptr "
    "element_size T t transpose permute flatten unsqueeze squeeze float to".split()
)
_VECTOR = r"(\w*_)?(w|b|weights?|bias|gamma|beta|alpha|scales?|shift|mean|rstd|var)$"
_INDICES = r"(\w*_)?(ids?|idx|index|indices|labels?|tokens|positions?)$"
_OFFSETS = r"cu_\w*lens?\w*|\w*indptr|row_?ptrs?"
SEGMENT_LENGTH = 256
# Each entry has a pattern of names, and the values to try for them. The order matters.
_SCALARS: list[tuple[str, list[str]]] = [
    (
        r"(has|use|is|with|return|do|need|requires|allow|enable)_\w+|\w*(causal|inplace|in_place|training)$",
        ["False", "True"],
    ),
    (r"(\w*_)?(eps|epsilon)$", ["1e-5"]),
    (r"(eps|clip)_\w+", ["0.2"]),
    (r"ignore_index$", ["-100"]),
    (r"(\w*_)?seed$", ["0"]),
    (r"(\w*_)?dtype$", ["torch.float32", "torch.float16"]),
    (r"device$", ['"cuda"']),
    (r"(\w*_)?(dim|axis)$", ["-1"]),
    (r"(p|prob|dropout\w*|\w*_p)$", ["0.1"]),
    (r"(temperature|\w*scale|\w*scaling|\w*multiplier|\w*factor)$", ["1.0"]),
    (r"(alpha|beta|gamma|\w*ratio|\w*rate|lr|momentum)$", ["0.5", "0.0"]),
    (r"num_warps$", ["4"]),
    (r"num_stages$", ["2"]),
    (r"block\w*", ["128"]),
    (r"(num|n)_groups$|groups$", ["32"]),
    (r"(num|n)_\w*heads?$", ["8"]),
    (r"(top_?k|k_top)$", ["2"]),
    (r"(\w*_)?(offset|padding|start)$", ["0"]),
    (r"(num|n)_\w+|\w+_(size|len|length|dim|count|features|channels)$|size$", ["n"]),
    (r"(mode|reduction|activation|\w+_type)$", ['"mean"', '""']),
]
_DIMENSIONS = [
    (r"(b|z|bs|bsz|batch\w*)$", 4),
    (r"(h[qkv]?|\w*heads?|\w*groups)$", 8),
    (r"([dkv]|\w*head_?(dim|size)\w*|dim|d_\w+)$", 64),
]
# Each size gives 2^24 elements. Rank 4, with batch, heads and head size, gives 2^21.
SIZE_FOR_RANK = {1: 1 << 24, 2: 4096, 3: 256, 4: 1024}


@dataclass
class Guess:
    name: str
    # `{shape}` stands for the main tensors' shape, and `{rows}` for that shape without its last dimension.
    options: list[str]
    is_keyword: bool


def _matches(pattern: str, name: str) -> bool:
    return re.fullmatch(pattern, name.strip("_").lower()) is not None


def options_for_use(use: Use, earlier: str = "") -> list[str]:
    """The tensors that suit a kernel's use of them, in the shape of an `earlier` option if possible."""
    written = re.match(r"torch\.(?:randn|empty|ones)\((.*), device=", earlier)
    shape = written[1] if written else "{shape}"
    if use == "offsets":
        return [f'torch.arange(0, n + 1, min(n, {SEGMENT_LENGTH}), device="cuda", dtype=torch.int32)']
    if use == "flags":
        return [f'torch.ones({shape}, device="cuda", dtype=torch.bool)']
    if use == "wide":
        return [earlier.replace("{dtype}", "")]
    if use in ("bytes", "words"):
        limit, dtype = ("256", "uint8") if use == "bytes" else ("2**31", "int32")
        return [f'torch.randint({limit}, ({shape},), device="cuda", dtype=torch.{dtype})']
    indices = [f'torch.randint(n, ({each},), device="cuda")' for each in ("{rows}", "n", "{shape}")]
    return sorted(indices, key=lambda option: option != earlier)


def _dimensions_in(node: ast.AST) -> list[ast.expr] | None:
    """The names that a statement gives to one tensor's dimensions.

    In `B, T, K, V = *k.shape, v.shape[-1]`, those are the first three.
    """
    if not isinstance(node, ast.Assign) or not isinstance(node.targets[0], ast.Tuple):
        return None
    value, names = node.value, node.targets[0].elts
    if isinstance(value, ast.Tuple):
        starred = [(i, each) for i, each in enumerate(value.elts) if isinstance(each, ast.Starred)]
        if len(starred) != 1:
            return None
        start, whole = starred[0]
        rank = len(names) - len(value.elts) + 1
        value, names = whole.value, names[start : start + rank]
    return names if re.search(r"\.(shape|size\(\))$", ast.unparse(value)) else None


def _tensor_options(name: str, is_first: bool) -> list[str]:
    like = 'torch.randn({}, device="cuda"{{dtype}}{{grad}})'.format
    if _matches(_INDICES, name):
        return options_for_use("indices")
    if _matches(_OFFSETS, name):
        return options_for_use("offsets")
    if _matches(r"\w*mask$", name):
        return [f'torch.ones({shape}, device="cuda")' for shape in ("{rows}", "{shape}")]
    if _matches(r"(\w*_)?(out|output)$", name):
        return ['torch.empty({shape}, device="cuda"{dtype})']
    is_vector = not is_first and _matches(_VECTOR, name) and name.lower() != "b"
    shapes = ("n", "{shape}", "n, n") if is_vector else ("{shape}", "n", "{rows}", "n, n")
    # A loss's target is either a distribution or a class.
    return [*map(like, shapes), *(options_for_use("indices") if _matches("targets?", name) else [])]


class Usage:
    """What the code does with names, in the wrapper and in whatever it hands them on to."""

    def __init__(self, functions: list[ast.FunctionDef], tree: ast.Module) -> None:
        nodes = [node for function in functions for node in ast.walk(function)]
        self._tensors = {
            node.value.id
            for node in nodes
            if isinstance(node, ast.Attribute)
            and node.attr in _TENSOR_ATTRIBUTES
            and isinstance(node.value, ast.Name)
        }
        self._optional = {
            node.left.id
            for node in nodes
            if isinstance(node, ast.Compare)
            and isinstance(node.left, ast.Name)
            and ast.unparse(node.comparators[0]) == "None"
        }
        self._unpacked = [names for names in map(_dimensions_in, nodes) if names]
        self._kernels = {node.name: node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
        for node in nodes:
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Subscript):
                self._note_launch(node, ast.unparse(node.func.value))
        self._names = {node.id for node in nodes if isinstance(node, ast.Name)}

    def _note_launch(self, call: ast.Call, name: str) -> None:
        """An argument is a tensor if the kernel loads from or stores to it."""
        kernel = self._kernels.get(name)
        if kernel is None:
            return
        accesses = [
            node
            for node in ast.walk(kernel)
            if isinstance(node, ast.Call) and re.search(r"\.(load|store|atomic_\w+)$", ast.unparse(node.func))
        ]
        pointers = {re.split(r"\W", ast.unparse(node.args[0]))[0] for node in accesses if node.args}
        given = [
            *zip((each.arg for each in kernel.args.args), call.args),
            *((each.arg or "", each.value) for each in call.keywords),
        ]
        self._tensors |= {
            value.id
            for parameter, value in given
            if isinstance(value, ast.Name) and (parameter in pointers or parameter.lower().endswith("ptr"))
        }

    def _ranks(self) -> list[int]:
        """The ranks to try, likeliest first."""
        named = [
            len(names) for names in self._unpacked if not any(isinstance(each, ast.Starred) for each in names)
        ]
        # Channels come after a batch, and before a length.
        usual = [3, 4, 2] if any("channel" in name.lower() for name in self._names) else [2, 1, 3, 4]
        return list(
            dict.fromkeys([*sorted((rank for rank in named if rank in SIZE_FOR_RANK), reverse=True), *usual])
        )

    def _shapes_of_rank(self, rank: int) -> list[list[str]]:
        named = [
            [
                next(
                    (str(size) for pattern, size in _DIMENSIONS if _matches(pattern, ast.unparse(each))), "n"
                )
                for each in names
            ]
            for names in self._unpacked
            if len(names) == rank
        ]
        stated = [sizes for sizes in named if sizes.count("n") == 1][:1]
        if rank == 4:
            usual = [["4", "8", "n", "64"], ["4", "n", "8", "64"]]
            # The names may be those of a tensor that was transposed first.
            return [*stated, *(each for each in usual if each not in stated)]
        # Tokens, heads and a head's size. Equal sizes would give hundreds of heads.
        return [["n"] * rank, *([["64 * n", "8", "64"]] if rank == 3 else [])]

    def shapes(self) -> list[list[str]]:
        """The main tensors' shapes to try, likeliest first."""
        return [shape for rank in self._ranks() for shape in self._shapes_of_rank(rank)]

    def options(self, parameter: ast.arg, is_first: bool) -> list[str]:
        name, hint = parameter.arg, ast.unparse(parameter.annotation) if parameter.annotation else ""
        scalars = next((values for pattern, values in _SCALARS if _matches(pattern, name)), [])
        if hint in ("bool", "int", "float"):
            usual = {"bool": ["False", "True"], "int": ["n", "1"], "float": ["1.0"]}[hint]
            return list(dict.fromkeys([*([] if hint == "bool" else scalars), *usual]))
        tensors = _tensor_options(name, is_first)
        is_optional = not is_first and (name in self._optional or "Optional" in hint or "None" in hint)
        if "Tensor" in hint or name in self._tensors:
            is_extra = is_optional and not _matches(_VECTOR, name)
            return ["None", *tensors] if is_extra else [*tensors, *(["None"] if is_optional else [])]
        is_size = len(name) == 1 and name in "MNKDHLTV" and not is_first
        return (
            [*scalars, "None", *tensors]
            if scalars
            else ["n", *tensors]
            if is_size
            else [*tensors, "None", "n", "1.0"]
        )


def guesses_for(function: ast.FunctionDef, usage: Usage, skipped: int) -> list[Guess]:
    """Guesses for the parameters without a default, after the first `skipped`."""
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    required = positional[skipped : len(positional) - len(arguments.defaults)]
    keywords = [each for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults) if default is None]
    return [
        Guess(each.arg, usage.options(each, is_first=index == 0), each in keywords)
        for index, each in enumerate([*required, *keywords])
    ]
