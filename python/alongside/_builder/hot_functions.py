"""The functions of CPython and libc in which programs spend their time, for `inlining`.

A name here changes only speed. `NAME.body` is the function that `patches` has put a guard around.
"""

from __future__ import annotations

from alongside._builder import inlining
from alongside._builder.constants import Addresses
from alongside._packages import wasm

_LIBC = "malloc dlmalloc free dlfree"

_PYTHON = """
    _PyEval_EvalFrameDefault.body _PyEvalFramePushAndInit _PyEval_FrameClearAndPop _PyEval_Vector
    _PyFrame_ClearExceptCode _PyFrame_PushUnchecked _PyThreadState_PopFrame
    _PyThreadState_PushFrame _PyObjectArray_FromStackRefArray _PyObjectArray_Free
    _PyFunction_Vectorcall PyObject_Vectorcall _Py_CheckFunctionResult _PyObject_MakeTpCall
    _PyObject_MakeTpCall.body _PyObject_Call _PyObject_Call.body _Py_CheckRecursiveCall

    _Py_NewReference _Py_Dealloc _Py_Dealloc.body _Py_DecRef _Py_IncRef _PyObject_New
    PyObject_Malloc PyObject_Free PyMem_Malloc PyMem_Free _PyMem_RawMalloc _PyMem_RawFree
    _PyObject_GC_New _PyObject_GC_NewVar _PyObject_GC_Link PyObject_GC_Del PyObject_GC_UnTrack
    _PyType_AllocNoTrack PyType_GenericAlloc PyType_IsSubtype PyErr_Occurred

    PyLong_FromLong PyLong_FromLongLong PyLong_FromSsize_t _PyLong_FromSTwoDigits long_alloc
    long_dealloc _PyLong_ExactDealloc _PyLong_Add _PyLong_Subtract _PyLong_Multiply long_add
    long_sub long_mul long_mod long_div l_mod l_divmod long_true_divide long_hash long_richcompare
    long_and long_or long_xor long_bitwise long_lshift_method long_rshift long_to_decimal_string
    long_to_decimal_string_internal PyLong_AsLongLong PyLong_AsSsize_t PyLong_AsDouble
    PyLong_AsLongAndOverflow _PyNumber_Index PyNumber_AsSsize_t PyBool_FromLong
    PyFloat_FromDouble _PyFloat_FromDouble_ConsumeInputs float_dealloc _PyFloat_ExactDealloc
    float_add float_sub float_mul float_div float_richcompare PyFloat_AsDouble

    binary_op1 PyNumber_Add PyNumber_Subtract PyNumber_Multiply PyNumber_Remainder
    PyNumber_TrueDivide PyNumber_FloorDivide PyNumber_And PyNumber_Or PyNumber_Xor PyNumber_Lshift
    PyNumber_Rshift PyNumber_InPlaceAdd PyObject_Hash PyObject_RichCompare PyObject_RichCompareBool
    PyObject_IsTrue PyObject_Str PyObject_GetItem PyObject_SetItem PyObject_Size PyIter_Next

    _Py_dict_lookup unicodekeys_lookup_unicode dict_get dict_subscript insertdict
    _PyDict_SetItem_Take2 PyDict_GetItemRef _PyDict_GetItemRef_KnownHash PyDict_Contains
    set_add_entry_takeref set_add_key set_lookkey
    PyList_New PyList_Append list_dealloc listiter_next list_sort_impl unsafe_latin_compare
    unsafe_long_compare unsafe_float_compare tuple_dealloc _PyTuple_FromArray
    _PyTuple_FromStackRefStealOnSuccess rangeiter_next map_next
    PyUnicode_New unicode_dealloc _PyUnicode_ExactDealloc unicode_hash unicode_vectorcall
    unicode_decode_utf8 ascii_decode PyUnicode_DecodeUTF8 _PyUnicode_FromASCII split

    r_object r_string r_byte w_object w_long w_string
"""

_DEALLOCATORS = "long_dealloc float_dealloc unicode_dealloc"

# The functions that the indirect calls in each are most likely to reach.
_GUESSES = {
    "PyObject_Malloc": "_PyMem_RawMalloc",
    "PyMem_Malloc": "_PyMem_RawMalloc",
    "PyObject_Free": "_PyMem_RawFree",
    "PyMem_Free": "_PyMem_RawFree",
    "_Py_Dealloc.body": _DEALLOCATORS,
    **dict.fromkeys(_DEALLOCATORS.split(), "PyObject_Free"),
    "PyObject_Hash": "long_hash unicode_hash",
    "PyObject_RichCompare": "long_richcompare",
    "PyObject_Str": "long_to_decimal_string",
    "list_sort_impl": "unsafe_latin_compare unsafe_long_compare unsafe_float_compare",
}

NAMES = {"libc.so": _LIBC.split(), "libpython3.14.so": _PYTHON.split()}


def inline(name: str, module: wasm.Module, addresses: Addresses) -> None:
    """Copies the library's hot functions into one another."""
    indices = module.indices
    pointers = dict(
        zip(module.elements(), range(addresses["env", "__table_base"], 2**31), strict=False)
    )
    # The linker has given each exported function a pointer of its own.
    for (source, symbol), at in addresses.items():
        if source == "GOT.func" and symbol in indices:
            pointers[indices[symbol]] = at

    def found(names: list[str]) -> list[int]:
        return [indices[each] for each in names if each in indices]

    guesses = {
        indices[caller]: {pointers[at]: at for at in found(callees.split()) if at in pointers}
        for caller, callees in _GUESSES.items()
        if caller in indices
    }
    inlining.inline(module, found(NAMES[name]), guesses)
