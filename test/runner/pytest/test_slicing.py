"""Which of a file's top-level statements run before a benchmark."""

import ast
from textwrap import dedent

import pytest

from kernel_lens_runner.loading.slicing import Outline


def needed(text, *names):
    statements = Outline(dedent(text), "k.py").needed_for(names)
    return [ast.unparse(each).splitlines()[0] for each in statements]


def test_a_function_brings_what_it_reads_and_none_of_the_scripts_work():
    text = """
        import math, json
        SCALE = math.pi
        UNUSED = 3
        def f(x):
            return SCALE * x
        print(f(UNUSED))
    """
    assert needed(text, "f") == ["import math, json", "SCALE = math.pi", "def f(x):"]


def test_a_parameter_hides_a_global_of_its_name():
    assert needed("x = load()\ndef f(x): return x", "f") == ["def f(x):"]


@pytest.mark.parametrize(
    "change",
    ["table[0] = 1", "table.size = 2", "table.append(3)", "torch.nn.init.normal_(table)"],
)
def test_a_statement_that_changes_a_needed_object_is_kept(change):
    assert change in needed(f"import torch\ntable = make()\n{change}", "table")


@pytest.mark.parametrize(
    ("statement", "is_kept"),
    [("os.environ['A'] = '1'", True), ("torch.manual_seed(0)", True), ("torch.save(1, 'a')", False)],
)
def test_configuring_another_module_is_kept_and_using_it_is_not(statement, is_kept):
    assert (statement in needed(f"import os, torch\n{statement}\ndef f(): ...", "f")) == is_kept


def test_a_call_that_assigns_a_global_is_kept():
    text = """
        def configure():
            global size
            size = 4
        configure()
        def f():
            return size
    """
    assert needed(text, "f") == ["def configure():", "configure()", "def f():"]


def test_the_main_block_is_left_out_and_its_else_is_not():
    text = """
        if __name__ == "__main__":
            n = parse()
        else:
            n = 8
    """
    assert needed(text, "n") == ["n = 8"]


def test_an_operator_brings_the_imports_that_may_register_it():
    text = "import torch\nimport my_ops\ndef f(x): return torch.ops.mine.add(x)"
    assert "import my_ops" in needed(text, "f")


@pytest.mark.parametrize(
    ("ending", "may_launch"),
    [("", False), ("print(1)", False), ("run()", True), ("import pytest\npytest.main()", True)],
)
def test_a_script_may_launch_only_what_its_calls_reach(ending, may_launch):
    text = f"def kernel(): ...\ndef run(): kernel()\n{ending}"
    assert Outline(text, "k.py").may_launch("kernel") == may_launch


@pytest.mark.parametrize("building", ["load('a', ['a.cu'], is_python_module=False)", "build()"])
def test_a_call_of_an_operator_brings_the_statement_that_builds_its_extension(building):
    text = f"""
        def build(): load('b', ['b.cu'], is_python_module=False)
        {building}
        def f(x): return torch.ops.mine.go(x)
        def g(x): return x
    """
    assert (building in needed(text, "f"), building in needed(text, "g")) == (True, False)
