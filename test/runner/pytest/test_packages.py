"""Under which name, and from which folder, a file is imported."""

import ast

import pytest

from kernel_lens_runner.loading.packages import is_taken, locate


@pytest.mark.parametrize(
    ("path", "packages", "text", "folder", "name"),
    [
        ("my-kernel.v2.py", [], "", "", "my_kernel_v2"),
        ("lib/ops/add.py", ["lib", "lib/ops"], "", "", "lib.ops.add"),
        ("lib/ops/add.py", ["lib/ops"], "", "lib", "ops.add"),
        ("lib/ops/__init__.py", ["lib", "lib/ops"], "", "", "lib.ops"),
        ("lib/ops/add.py", [], "from .. import sizes", "", "lib.ops.add"),
    ],
)
def test_a_file_is_named_as_its_package_would_import_it(tmp_path, path, packages, text, folder, name):
    for package in packages:
        (tmp_path / package).mkdir(parents=True, exist_ok=True)
        (tmp_path / package / "__init__.py").touch()
    assert locate(str(tmp_path / path), ast.parse(text)) == (str(tmp_path / folder), name)


def test_the_names_of_installed_modules_are_taken():
    assert [is_taken(name) for name in ("random", "sys", "no_such_module")] == [True, True, False]
