//! The CUDA handler, given frames as XLA makes them and a stand-in for the driver.

mod stand_in;

use std::cell::RefCell;
use std::ffi::CStr;
use std::{ptr, thread};

use alongside::{Cluster, DType, Shape};

use self::stand_in::{STREAM, gpu};
use super::*;
use crate::{BufferSpec, Handle, Participants, Partitioning, Site, abi, class_fingerprint, pin};

const S32: i32 = 4;

thread_local! {
    static RAISED: RefCell<String> = RefCell::default();
}

unsafe extern "C" fn error_create(args: *mut abi::NewError) -> *mut c_void {
    // SAFETY: the handler gives a message that ends in NUL.
    RAISED.set(unsafe { CStr::from_ptr((*args).message) }.to_string_lossy().into());
    ptr::dangling_mut()
}

unsafe extern "C" fn stream_get(args: *mut abi::GetStream) -> *mut c_void {
    // SAFETY: the handler gives its arguments to be written.
    unsafe { (*args).stream = STREAM };
    ptr::null_mut()
}

/// Succeeds and changes nothing, which leaves a run's id at 0.
extern "C" fn nothing<Args>(_: *mut Args) -> *mut c_void {
    ptr::null_mut()
}

fn api() -> &'static abi::Api {
    let (null, none) = (ptr::null(), ptr::null_mut());
    let version =
        abi::Version { struct_size: 0, extension_start: none, major_version: 0, minor_version: 1 };
    Box::leak(Box::new(abi::Api {
        struct_size: size_of::<abi::Api>(),
        extension_start: none,
        api_version: version,
        internal_api: null,
        error_create,
        error_get_message: null,
        error_destroy: null,
        handler_register: null,
        stream_get,
        type_register: null,
        context_get: null,
        state_set: null,
        state_get: null,
        allocate: null,
        free: null,
        schedule: null,
        thread_count: null,
        future_create: nothing,
        future_set_available: nothing,
        future_set_error: nothing,
        run_id_get: nothing,
    }))
}

/// Runs a custom call on vectors of 32-bit words, and gives its one result, of `room` words.
fn launch(
    driver: &Driver,
    site: i64,
    operands: &[&[u32]],
    room: usize,
) -> Result<Vec<u32>, String> {
    let blank = vec![0; room];
    let contents: Vec<_> = operands.iter().copied().chain([&blank[..]]).collect();
    let dims: Vec<_> = contents.iter().map(|words| i64::try_from(words.len()).unwrap()).collect();
    let none = ptr::null_mut();
    let buffer = |(words, dims): (&&[u32], &i64)| {
        let data = gpu(|gpu| gpu.produce(words));
        abi::Buffer { struct_size: 0, extension_start: none, dtype: S32, data, rank: 1, dims }
    };
    let buffers: Vec<_> = contents.iter().zip(&dims).map(buffer).collect();
    let pointers: Vec<_> = buffers.iter().map(ptr::from_ref).collect();
    let (results, types) = ([pointers[0], pointers[operands.len()]], [abi::BUFFER; 8]);
    let list = |items: &[*const abi::Buffer]| abi::Buffers {
        struct_size: 0,
        extension_start: none,
        size: items.len().try_into().unwrap(),
        types: types.as_ptr(),
        items: items.as_ptr(),
    };
    let key = abi::Scalar { dtype: abi::S64, value: &site };
    let attributes = [ptr::from_ref(&key)];
    let mut frame = abi::CallFrame {
        struct_size: 0,
        extension_start: none,
        api: api(),
        ctx: ptr::null_mut(),
        stage: abi::EXECUTE,
        args: list(&pointers[..operands.len()]),
        rets: list(&results),
        attrs: abi::Attributes {
            struct_size: 0,
            extension_start: none,
            size: 1,
            types: &abi::SCALAR,
            names: ptr::null(),
            attrs: attributes.as_ptr(),
        },
        future: ptr::null_mut(),
    };
    // SAFETY: all that the frame points to outlives the call.
    let error = unsafe { frame::answer((&raw mut frame).cast(), |frame| execute(driver, frame)) };
    gpu(|gpu| gpu.assert_at_rest());
    match error.is_null() {
        true => Ok(gpu(|gpu| gpu.read(buffers[operands.len()].data))),
        false => Err(RAISED.take()),
    }
}

/// A counter at 5 on one device or on a list, and the site of its `add`.
fn counter(devices: Option<usize>) -> (Handle, i64) {
    let cluster = Cluster::local(devices.unwrap_or(1)).unwrap();
    let class = cluster.load("example:counter").unwrap().class("counter").unwrap();
    let buffer = |shape, partitioning| BufferSpec { dtype: DType::Int32, shape, partitioning };
    let site = Site {
        class: class_fingerprint(&class),
        class_name: "counter".into(),
        method: 0,
        devices,
        participants: devices.map_or(Participants::Alone, |_| Participants::Beside),
        operands: vec![buffer(Shape::scalar(), Partitioning::Whole)],
        results: vec![buffer(Shape::new(devices).unwrap(), Partitioning::Each)],
        argument_choices: Vec::new(),
        result_choices: Vec::new(),
        mapped: false,
    };
    let object = class.create((5,)).unwrap();
    (pin(&object, cluster.devices().clone(), devices.is_none()).unwrap(), site.register())
}

#[test]
fn calls_see_earlier_work_on_the_stream() {
    let (driver, (handle, add)) = (stand_in::driver(), counter(None));
    for total in [7, 9, 11] {
        assert_eq!(launch(&driver, add, &[&handle, &[2]], 1), Ok(vec![total]));
    }
}

#[test]
fn several_gpus_make_one_call_and_fail_together() {
    let (handle, add) = counter(Some(3));
    let run = |amounts: [u32; 3]| {
        let on = |rank: u32| {
            let amount = amounts[rank as usize];
            thread::spawn(move || {
                launch(&stand_in::driver(), add, &[&handle, &[rank], &[amount]], 1)
            })
        };
        [0, 1, 2].map(on).map(|thread| thread.join().unwrap())
    };
    assert_eq!(run([1, 2, 3]), [Ok(vec![6]), Ok(vec![7]), Ok(vec![8])]);
    for outcome in run([1, i32::MAX.cast_unsigned(), 1]) {
        assert!(outcome.unwrap_err().starts_with("trap: counter.add on device 1"));
    }
}

#[test]
fn a_result_is_never_copied_into_a_buffer_of_another_size() {
    let (driver, (handle, add)) = (stand_in::driver(), counter(None));
    let error = launch(&driver, add, &[&handle, &[1]], 0).unwrap_err();
    assert_eq!(error, "invalid-result: the results have [4] bytes, but XLA's buffers have [0]");
}

#[test]
fn each_failure_of_the_driver_is_named_and_the_next_call_works() {
    let functions = [
        "cuStreamGetCtx",
        "cuCtxPushCurrent",
        "cuStreamSynchronize",
        "cuMemcpyDtoHAsync",
        "cuMemcpyHtoDAsync",
    ];
    for function in functions {
        let (driver, (handle, add)) = (stand_in::driver(), counter(None));
        gpu(|gpu| gpu.fail_next(function));
        let error = launch(&driver, add, &[&handle, &[0]], 1).unwrap_err();
        assert!(error.ends_with(&format!("{function} failed with CUDA_ERROR_UNKNOWN (999)")));
        assert_eq!(launch(&driver, add, &[&handle, &[1]], 1), Ok(vec![6]));
    }
}

#[test]
fn buffers_of_any_size_come_and_go_whole() {
    let driver = stand_in::driver();
    // SAFETY: the stand-in's stream is always there.
    let stream = unsafe { Stream::enter(&driver, STREAM) }.unwrap();
    for lengths in [[1, 0, 3], [100_000, 7, 0]] {
        let words = lengths.map(|length| (0..length).collect::<Vec<u32>>());
        let span = |words: &[u32]| frame::Span {
            start: gpu(|gpu| gpu.produce(words)),
            len: words.len() * 4,
        };
        let from = words.each_ref().map(|words| span(words));
        let to = words.each_ref().map(|words| span(&vec![0; words.len()]));
        // SAFETY: the buffers are the stand-in's.
        unsafe { stream.upload(stream.download(&from).unwrap(), &to) }.unwrap();
        assert_eq!(to.map(|span| gpu(|gpu| gpu.read(span.start))), words);
    }
}

#[test]
fn a_missing_driver_is_an_error_that_names_the_library() {
    let error = Driver::load("libcuda.so.absent").err().unwrap().to_string();
    assert!(error.starts_with("NVIDIA's driver cannot be loaded") && error.contains("so.absent"));
}
