/* What every native module is linked with, since the guest's libraries lack it. */
#include <stdio.h>

/* The guest calls this as it starts. Without it, no constructor of a static object would run. */
void __wasm_call_ctors(void);
__attribute__((export_name("_initialize"))) void _initialize(void) { __wasm_call_ctors(); }

/* WebAssembly has no floating-point flags. This word, which all modules share, keeps those that
 * code raises by hand. Without it, `np.linalg.inv` of a singular matrix gives NaNs. */
__attribute__((weak, visibility("default"))) int alongside_float_flags;

int feraiseexcept(int flags) { alongside_float_flags |= flags; return 0; }
int feclearexcept(int flags) { alongside_float_flags &= ~flags; return 0; }
int fetestexcept(int flags) { return alongside_float_flags & flags; }

/* The guest's libc++abi has no exceptions, so a `throw` ends the instance. */
static _Noreturn void cannot_throw(void) {
    fputs("a native module threw a C++ exception, which a sandbox cannot catch\n", stderr);
    __builtin_trap();
}

void *__cxa_allocate_exception(unsigned long size) { cannot_throw(); }
void __cxa_throw(void *thrown, void *type, void *destructor) { cannot_throw(); }
void __cxa_rethrow(void) { cannot_throw(); }
