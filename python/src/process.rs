//! What a host inside Python needs of its process: a way to start a compiler, and its traps.

use std::ffi::{CStr, OsString};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use alongside_host::{behind_trap_handler, compile_in_children};
use pyo3::ffi::{self, PyMethodDefPointer, PyObject};
use pyo3::prelude::*;

/// Loads this module alone, since importing the package and NumPy would take ten times as long.
const COMPILER: &str = "\
import importlib.util as util, sys
spec = util.spec_from_file_location('_native', sys.argv[1])
spec.loader.exec_module(native := util.module_from_spec(spec))
sys.exit(native.run_command(['alongside', sys.argv[2]]))";

/// The functions of `faulthandler` that change signal handlers, and each one's own code.
static SWITCHES: [(&CStr, OnceLock<Code>); 2] =
    [(c"enable", OnceLock::new()), (c"disable", OnceLock::new())];

struct Code(PyMethodDefPointer);

// SAFETY: it points to a function, which any thread may call.
unsafe impl Send for Code {}
// SAFETY: as above.
unsafe impl Sync for Code {}

/// To be called before a host starts.
pub(crate) fn prepare(py: Python<'_>) {
    static PREPARED: AtomicBool = AtomicBool::new(false);
    if PREPARED.swap(true, Relaxed) {
        return;
    }
    // A program that lacks what either needs runs without it.
    _ = wrap_faulthandler(py);
    _ = name_compiler(py);
}

fn name_compiler(py: Python<'_>) -> PyResult<()> {
    let python: PathBuf = py.import("sys")?.getattr("executable")?.extract()?;
    let module: OsString = py.import("alongside._native")?.getattr("__file__")?.extract()?;
    // In a frozen or embedding application, that is the application itself.
    if python.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python")) {
        let flags = ["-I", "-S", "-B", "-c", COMPILER].map(OsString::from);
        let arguments = flags.into_iter().chain([module, alongside_cli::COMPILE.into()]);
        compile_in_children(python.into(), arguments.collect());
    }
    Ok(())
}

/// Has `faulthandler` put its handlers behind the one for guests' traps, and take them from there.
///
/// It replaces the code in the module's table of functions. Replacing the module's attributes would
/// miss every name that an earlier `from faulthandler import enable` has bound.
fn wrap_faulthandler(py: Python<'_>) -> PyResult<()> {
    let module = py.import("faulthandler")?;
    // SAFETY: a module's table is writable, lasts as long as the process, and ends with an entry
    // that has no name. The GIL is held, and each wrapper has the type that the entry's flags name.
    unsafe {
        let definition = ffi::PyModule_GetDef(module.as_ptr()).as_ref();
        let mut next = definition.ok_or_else(|| PyErr::fetch(py))?.m_methods;
        while let Some(entry) = next.as_mut().filter(|entry| !entry.ml_name.is_null()) {
            let name = CStr::from_ptr(entry.ml_name);
            let wrapper = match SWITCHES.iter().position(|(switch, _)| *switch == name) {
                Some(0) => wrapper::<0>(entry.ml_flags),
                Some(_) => wrapper::<1>(entry.ml_flags),
                None => None,
            };
            if let Some((own, wrapper)) = wrapper {
                own.get_or_init(|| Code(entry.ml_meth));
                entry.ml_meth = wrapper;
            }
            next = next.add(1);
        }
    }
    Ok(())
}

/// Where to keep the code of the `N`th switch, and what to put in its place.
fn wrapper<const N: usize>(flags: i32) -> Option<(&'static OnceLock<Code>, PyMethodDefPointer)> {
    macro_rules! wrapped {
        ($form:ident($($name:ident: $ty:ty),*)) => {{
            unsafe extern "C" fn call<const N: usize>($($name: $ty),*) -> *mut PyObject {
                let Some(Code(own)) = SWITCHES[N].1.get() else { return std::ptr::null_mut() };
                // SAFETY: the function has this form, and these are the arguments meant for it.
                behind_trap_handler(|| unsafe { (own.$form)($($name),*) })
            }
            PyMethodDefPointer { $form: call::<N> }
        }};
    }
    const TUPLE_AND_DICT: i32 = ffi::METH_VARARGS | ffi::METH_KEYWORDS;
    const VECTOR: i32 = ffi::METH_FASTCALL | ffi::METH_KEYWORDS;
    type Object = *mut PyObject;
    let wrapper = match flags {
        ffi::METH_NOARGS => wrapped!(PyCFunction(module: Object, unused: Object)),
        TUPLE_AND_DICT => {
            wrapped!(PyCFunctionWithKeywords(module: Object, args: Object, kwargs: Object))
        }
        VECTOR => wrapped!(PyCFunctionFastWithKeywords(
            module: Object, args: *const Object, count: ffi::Py_ssize_t, names: Object
        )),
        _ => return None,
    };
    Some((&SWITCHES[N].1, wrapper))
}
