import pytest

from kernel_lens_runner.versions import refusal_of


@pytest.mark.parametrize("version", ["2.4.0", "2.10.0+cu128", "2.11.0a0+git1234", "3.0"])
def test_a_supported_pytorch_is_accepted(version):
    assert refusal_of("PyTorch", version) is None


def test_an_older_version_is_refused_by_name():
    cause = refusal_of("Triton", "3.0.0").cause
    assert cause.startswith("Kernel Lens needs Triton 3.1 or later")
    assert cause.endswith("has Triton 3.0.0.")
