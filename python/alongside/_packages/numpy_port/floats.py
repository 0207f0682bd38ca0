"""Gives NumPy's floating-point code what a processor and a BLAS give it on the host."""

from __future__ import annotations

from alongside._packages.numpy_port.edits import Sources


def mend(numpy: Sources) -> None:
    src = numpy.under("_core/src")
    for part in ("flags", "loops", "casts", "products", "matmul"):
        src.add(f"npy_guest_{part}.h", "common")
    _flags(src.under("umath"))
    _casts(src.under("multiarray"))
    _products(src)


def _flags(umath: Sources) -> None:
    loops = "legacy_array_method.c"
    umath.replace(loops, "typedef struct {\n", '#include "npy_guest_loops.h"\n\ntypedef struct {\n')
    umath.replace(
        loops, "    int pyerr_check;\n", "    int pyerr_check;\n    npy_guest_rule rule;\n"
    )
    umath.replace(
        loops, "    data->loop = loop;\n", "    data->loop = loop;\n    data->rule = 0;\n"
    )
    umath.replace(
        loops,
        "legacy_loop(PyArrayMethod_Context *NPY_UNUSED(context),",
        "legacy_loop(PyArrayMethod_Context *context,",
    )
    umath.replace(
        loops,
        "    ldata->loop((char **)data,",
        "    if (ldata->rule != GUEST_EXACT) {\n"
        "        npy_guest_run_loop(\n"
        "            ldata->rule, ldata->loop, ldata->user_data,\n"
        "            context, data, *dimensions, strides);\n"
        "    }\n    else ldata->loop((char **)data,",
    )
    umath.rewrite(
        loops,
        r"(\*out_transferdata == NULL\) \{\n.*\n.*\n    \}\n)",
        r"\1    ((legacy_array_method_auxdata *)*out_transferdata)->rule =\n"
        r"        npy_guest_rule_of_loop(ufunc, context->descriptors);\n",
    )
    umath.replace(
        "extobj.c",
        "    extobj->errmask = errmask;\n",
        "    extobj->errmask = errmask;\n    extern int npy_guest_watches_underflow;\n"
        "    npy_guest_watches_underflow |= (errmask & UFUNC_MASK_UNDERFLOW) != 0;\n",
    )

    scalars = "scalarmath.c.src"
    umath.include(scalars, "npy_guest_flags.h")
    check = "    npy_guest_check_scalars({}, &arg1, &arg2, &{});\n"
    umath.rewrite(
        scalars,
        r"^#if @fperr@\n(?=    /\* Check status flag)",
        r"\g<0>"
        + check.format('"@oper@", NPY_@NAME@', "out")
        + "#if @twoout@\n"
        + check.format('"@oper@", NPY_@NAME@', "out2")
        + "#endif\n",
    )
    umath.rewrite(
        scalars,
        r"^#if !@isint@\n(?=    /\* Check status flag)",
        r"\g<0>" + check.format('"power", NPY_@NAME@', "out"),
    )
    divide = "    npy_float64 out = arg1 / arg2;\n"
    umath.replace(scalars, divide, divide + check.format('"divide", NPY_DOUBLE', "out"))


def _casts(multiarray: Sources) -> None:
    casts = "lowlevel_strided_loops.c.src"
    multiarray.include(casts, "npy_guest_casts.h")
    multiarray.rewrite(
        casts, r"(define _CONVERT_FN\(x\)) \(\(_TYPE2\)(.*)\)$", r"\1 NPY_GUEST_CAST(_TYPE2, \2)"
    )


def _products(src: Sources) -> None:
    dots, matmul = "multiarray/arraytypes.c.src", "umath/matmul.c.src"
    src.include(dots, "npy_guest_products.h")
    src.include(matmul, "npy_guest_products.h")
    src.rewrite(
        dots,
        r"@type@ sum = \(@type@\)0;[\s\S]*?= sum;",
        "*(@type@ *)op = npy_guest_dot_@name@(ip1, is1, ip2, is2, n);",
    )
    src.rewrite(f"{dots} multiarray/vdot.c", r"(@type@|float) (sum[ri]) = ", r"double \2 = ")
    src.replace(
        matmul,
        " * #IS_HALF = 0, 0, 0, 1, 0*13#\n",
        " * #IS_HALF = 0, 0, 0, 1, 0*13#\n * #HAS_KERNEL = 0, 1, 1, 0*14#\n",
    )
    src.rewrite(
        matmul,
        r"^    ib1_n = is1_n \* dn;\n(?=[^}]*@IS_COMPLEX@)",
        "#if @HAS_KERNEL@\n    npy_guest_product_@TYPE@(\n"
        "        (npy_guest_matrix){ip1, is1_m, is1_n}, (npy_guest_matrix){ip2, is2_n, is2_p},\n"
        "        (npy_guest_matrix){op, os_m, os_p}, dm, dn, dp);\n"
        r"    return;\n#endif\n\g<0>",
    )
    module = "multiarray/multiarraymodule.c"
    src.include(module, "npy_guest_products.h")
    src.rewrite(
        module,
        r"^(    NPY_BEGIN_THREADS_DESCR\(PyArray_DESCR\(ap2\)\);\n)    (while \(it1->index <)",
        r"\1    if (!npy_guest_dot_matrices(ap1, ap2, out_buf)) \2",
    )
