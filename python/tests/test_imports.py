"""A program does not wait for libraries that it does not use."""

import json

SLOW = {"asyncio", "difflib", "gymnasium", "jax", "ml_dtypes", "numpy", "ray", "torch"}


def imported_by(python, script):
    """The top-level modules that a new interpreter has after `script`."""
    process = python(f"{script}\n    import json, sys\n    print(json.dumps([*sys.modules]))")
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return {name.partition(".")[0] for name in json.loads(output)}


def test_a_program_without_arrays_imports_no_slow_library(python):
    script = """
    import alongside
    with alongside.Cluster.local(devices=2) as cluster:
        Counter = cluster.load("example:counter").Counter
        counter = Counter(alongside.per_device([1, 2])).on(cluster.devices)
        assert counter.add(1) == [2, 3]
        restored = Counter.restore(counter.snapshot()).on(cluster.devices)
        assert restored.add.submit(1).result() == [3, 4]
        mirror = cluster.load(FIXTURES + "/mirror.wasm").Mirror().on(cluster.devices[0])
        assert mirror.bytes(range(3)) == bytes(range(3))
        try:
            counter.add(object())
        except alongside.InvalidArgumentError:
            pass
    """
    assert imported_by(python, script) & SLOW == set()


def test_arrays_of_numpys_own_dtypes_import_numpy_alone(python):
    script = """
    import alongside, numpy as np
    with alongside.Cluster.local(devices=2) as cluster:
        mirror = cluster.load(FIXTURES + "/mirror.wasm").Mirror().on(cluster.devices)
        for value in (np.ones(4, np.float16), np.array(["a", "b"]), [True, False]):
            array = mirror.tensor(cluster.put(value, cluster.devices))
            assert np.asarray(array).tolist() == list(value), repr(array)
    """
    assert imported_by(python, script) & SLOW == {"numpy"}


def test_a_bfloat16_result_is_read_in_a_program_that_never_imported_ml_dtypes(python):
    script = """
    import alongside, numpy as np
    from alongside import _native
    with alongside.Cluster.local() as cluster:
        bits = np.array([0x3FC0, 0xC000], np.uint16).view(np.uint8)
        value = cluster._context.tensor(_native.Tensor.copy_of("bfloat16", [2], bits))
        assert (value.dtype.name, value.tolist()) == ("bfloat16", [1.5, -2.0])
        assert cluster.put(value, cluster.devices).dtype == value.dtype
    """
    assert imported_by(python, script) & SLOW == {"numpy", "ml_dtypes"}
