"""Which pointers a Triton kernel loads from and stores to."""

from kernel_lens_runner.observing.traffic import accesses_in

HEAD = "tt.func public @k(%x: !tt.ptr<f32>, %n: i32, %y: !tt.ptr<f32>, %unused: !tt.ptr<f32>) {"


def accesses(*lines):
    return accesses_in("\n".join([HEAD, *lines]))


def test_an_access_is_traced_through_address_arithmetic():
    found = accesses(
        "%0 = tt.addptr %x, %n : !tt.ptr<f32>, i32",
        "%1 = tt.load %0 : !tt.ptr<f32>",
        "tt.store %y, %1 : !tt.ptr<f32>",
    )
    assert found == [(True, False), (False, True), (False, False)]


def test_an_atomic_both_reads_and_writes():
    found = accesses("%0 = tt.atomic_rmw fadd, acq_rel, gpu, %y, %v : (!tt.ptr<f32>, f32) -> f32")
    assert found == [(False, False), (True, True), (False, False)]


def test_a_pointer_is_followed_into_a_loop():
    found = accesses(
        "%0 = scf.for %i = %a to %n step %b iter_args(%p = %y) -> (!tt.ptr<f32>) {",
        "%1 = tt.load %p : !tt.ptr<f32>",
    )
    assert found == [(False, False), (True, False), (False, False)]


def test_an_address_made_from_an_integer_leaves_all_traffic_unknown():
    assert accesses("%0 = tt.int_to_ptr %n : i32 -> !tt.ptr<f32>", "%1 = tt.load %0 : !tt.ptr<f32>") is None
