//! The few parts of XLA's `xla/ffi/api/c_api.h` that the handlers use.
//!
//! XLA only ever appends to its structs, so each is declared up to the last field that is needed.

use std::ffi::{c_char, c_int, c_void};
use std::mem::offset_of;

/// An `XLA_FFI_Handler`. It takes a call frame, and gives an error or null.
pub type Handler = unsafe extern "C" fn(*mut c_void) -> *mut c_void;

/// An entry of [`Api`], which gives an error or null.
pub(crate) type Entry<Args> = unsafe extern "C" fn(*mut Args) -> *mut c_void;

macro_rules! declare {
    (
        $(const $constant:ident = $value:literal as $c_constant:ident;)*
        $(struct $name:ident as $c_name:ident {
            $($field:ident $(as $c_field:ident)?: $ty:ty,)*
        })*
    ) => {
        $(pub(crate) const $constant: c_int = $value;)*
        $(#[repr(C)] pub(crate) struct $name { $(pub(crate) $field: $ty,)* })*

        /// All that this crate assumes of XLA's header: C expressions, and what each must equal.
        pub fn layout() -> Vec<(String, usize)> {
            let mut facts = vec![$((stringify!($c_constant).to_owned(), $value),)*];
            $($(
                let name = stringify!($c_name);
                let field = [$(stringify!($c_field),)? stringify!($field)][0];
                facts.push((format!("offsetof({name}, {field})"), offset_of!($name, $field)));
                facts.push((format!("sizeof((({name}*)0)->{field})"), size_of::<$ty>()));
            )*)*
            let widths = WIDTHS.map(|(name, code, _)| (format!("XLA_FFI_DataType_{name}"), code));
            facts.extend(widths);
            facts
        }
    };
}

declare! {
    const METADATA = 1 as XLA_FFI_Extension_Metadata;
    const EXECUTE = 3 as XLA_FFI_ExecutionStage_EXECUTE;
    const ABORTED = 10 as XLA_FFI_Error_Code_ABORTED;
    const BUFFER = 1 as XLA_FFI_ArgType_BUFFER;
    const SCALAR = 3 as XLA_FFI_AttrType_SCALAR;
    const S64 = 5 as XLA_FFI_DataType_S64;

    struct Extension as XLA_FFI_Extension_Base {
        struct_size: usize,
        kind as type: c_int,
        next: *mut Extension,
    }
    struct MetadataExtension as XLA_FFI_Metadata_Extension {
        extension_base: Extension,
        metadata: *mut Metadata,
    }
    struct Metadata as XLA_FFI_Metadata {
        struct_size: usize,
        api_version: Version,
        traits: u32,
    }
    struct Version as XLA_FFI_Api_Version {
        struct_size: usize,
        extension_start: *mut Extension,
        major_version: c_int,
        minor_version: c_int,
    }
    struct CallFrame as XLA_FFI_CallFrame {
        struct_size: usize,
        extension_start: *mut Extension,
        api: *const Api,
        ctx: *mut c_void,
        stage: c_int,
        args: Buffers,
        rets: Buffers,
        attrs: Attributes,
        future: *mut c_void,
    }
    struct Buffers as XLA_FFI_Args {
        struct_size: usize,
        extension_start: *mut Extension,
        size: i64,
        types: *const c_int,
        items as args: *const *const Buffer,
    }
    struct Buffer as XLA_FFI_Buffer {
        struct_size: usize,
        extension_start: *mut Extension,
        dtype: c_int,
        data: *mut u8,
        rank: i64,
        dims: *const i64,
    }
    struct Attributes as XLA_FFI_Attrs {
        struct_size: usize,
        extension_start: *mut Extension,
        size: i64,
        types: *const c_int,
        names: *const *const c_void,
        attrs: *const *const Scalar,
    }
    struct Scalar as XLA_FFI_Scalar {
        dtype: c_int,
        value: *const i64,
    }
    struct Api as XLA_FFI_Api {
        struct_size: usize,
        extension_start: *mut Extension,
        api_version: Version,
        internal_api: *const c_void,
        error_create as XLA_FFI_Error_Create: Entry<NewError>,
        error_get_message as XLA_FFI_Error_GetMessage: *const c_void,
        error_destroy as XLA_FFI_Error_Destroy: *const c_void,
        handler_register as XLA_FFI_Handler_Register: *const c_void,
        stream_get as XLA_FFI_Stream_Get: Entry<GetStream>,
        type_register as XLA_FFI_Type_Register: *const c_void,
        context_get as XLA_FFI_ExecutionContext_Get: *const c_void,
        state_set as XLA_FFI_State_Set: *const c_void,
        state_get as XLA_FFI_State_Get: *const c_void,
        allocate as XLA_FFI_DeviceMemory_Allocate: *const c_void,
        free as XLA_FFI_DeviceMemory_Free: *const c_void,
        schedule as XLA_FFI_ThreadPool_Schedule: *const c_void,
        thread_count as XLA_FFI_ThreadPool_NumThreads: *const c_void,
        future_create as XLA_FFI_Future_Create: Entry<Future>,
        future_set_available as XLA_FFI_Future_SetAvailable: Entry<Future>,
        future_set_error as XLA_FFI_Future_SetError: Entry<FailFuture>,
        run_id_get as XLA_FFI_RunId_Get: Entry<GetRun>,
    }
    struct NewError as XLA_FFI_Error_Create_Args {
        struct_size: usize,
        extension_start: *mut Extension,
        message: *const c_char,
        errc: c_int,
    }
    struct GetStream as XLA_FFI_Stream_Get_Args {
        struct_size: usize,
        extension_start: *mut Extension,
        ctx: *mut c_void,
        stream: *mut c_void,
    }
    struct GetRun as XLA_FFI_RunId_Get_Args {
        struct_size: usize,
        extension_start: *mut Extension,
        ctx: *mut c_void,
        run_id: i64,
    }
    struct Future as XLA_FFI_Future_SetAvailable_Args {
        struct_size: usize,
        extension_start: *mut Extension,
        future: *mut c_void,
    }
    struct FailFuture as XLA_FFI_Future_SetError_Args {
        struct_size: usize,
        extension_start: *mut Extension,
        future: *mut c_void,
        error: *mut c_void,
    }
}

/// The name, the code and the bytes of each of XLA's element types that a tensor can have.
const WIDTHS: [(&str, usize, usize); 15] = [
    ("PRED", 1, 1),
    ("S8", 2, 1),
    ("S16", 3, 2),
    ("S32", 4, 4),
    ("S64", 5, 8),
    ("U8", 6, 1),
    ("U16", 7, 2),
    ("U32", 8, 4),
    ("U64", 9, 8),
    ("F16", 10, 2),
    ("F32", 11, 4),
    ("F64", 12, 8),
    ("C64", 15, 8),
    ("BF16", 16, 2),
    ("C128", 18, 16),
];

/// The bytes in one element of an `XLA_FFI_DataType`.
pub(crate) fn width(dtype: c_int) -> Option<usize> {
    let wanted = usize::try_from(dtype).ok()?;
    WIDTHS.iter().find(|(_, code, _)| *code == wanted).map(|(.., bytes)| *bytes)
}
