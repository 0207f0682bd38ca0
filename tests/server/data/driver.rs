//! Stands in for NVIDIA's driver, with three GPUs and the signatures of `cuda.h`.
//!
//! `STAND_IN_FAILURE=cuInit:803` makes that function fail with that code.

use std::env;
use std::sync::OnceLock;

const NOT_INITIALIZED: i32 = 3;
const NO_DEVICE: i32 = 100;
const INVALID_DEVICE: i32 = 101;

const PCI_BUS_IDS: [&str; 3] = ["0000:3B:00.0", "00000000:AF:00.0", "0001:00:00.0"];

static VISIBLE: OnceLock<Vec<u8>> = OnceLock::new();

fn uuid(gpu: u8) -> [u8; 16] {
    std::array::from_fn(|nth| 0xa0 + 0x10 * gpu + nth as u8)
}

/// Indices and the starts of UUIDs, in their order, up to the first that names nothing.
fn visible() -> Vec<u8> {
    let Ok(list) = env::var("CUDA_VISIBLE_DEVICES") else { return vec![0, 1, 2] };
    let names = |name: &str, gpu: u8| {
        name == gpu.to_string() || name.starts_with(&format!("GPU-{:02x}", uuid(gpu)[0]))
    };
    list.split(',').map_while(|name| (0..3).find(|gpu| names(name, *gpu))).collect()
}

fn status(function: &str, run: impl FnOnce(&[u8]) -> Option<()>) -> i32 {
    let failure = env::var("STAND_IN_FAILURE").unwrap_or_default();
    match (failure.split_once(':'), VISIBLE.get()) {
        (Some((failing, code)), _) if failing == function => code.parse().unwrap(),
        (_, None) => NOT_INITIALIZED,
        (_, Some(gpus)) if gpus.is_empty() => NO_DEVICE,
        (_, Some(gpus)) => run(gpus).map_or(INVALID_DEVICE, |()| 0),
    }
}

unsafe fn write(text: &str, to: *mut u8, room: i32) {
    let length = text.len().min(room as usize - 1);
    // SAFETY: the caller has given `room` bytes.
    unsafe {
        to.copy_from(text.as_ptr(), length);
        to.add(length).write(0);
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(flags: u32) -> i32 {
    assert_eq!(flags, 0);
    VISIBLE.get_or_init(visible);
    status("cuInit", |_| Some(()))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: &mut i32) -> i32 {
    status("cuDeviceGetCount", |gpus| Some(*count = gpus.len() as i32))
}

// A handle is not the ordinal here, so that a caller that confuses them is found out.
#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: &mut i32, ordinal: i32) -> i32 {
    status("cuDeviceGet", |gpus| Some(*device = i32::from(*gpus.get(ordinal as usize)?) + 50))
}

fn gpu(device: i32) -> Option<u8> {
    u8::try_from(device - 50).ok()
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid(bytes: &mut [u8; 16], device: i32) -> i32 {
    status("cuDeviceGetUuid", |_| Some(*bytes = uuid(gpu(device)?)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetName(name: *mut u8, room: i32, device: i32) -> i32 {
    // SAFETY: the caller has given `room` bytes.
    status("cuDeviceGetName", |_| {
        Some(unsafe { write(&format!("Model {}", gpu(device)?), name, room) })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetPCIBusId(id: *mut u8, room: i32, device: i32) -> i32 {
    // SAFETY: the caller has given `room` bytes.
    status("cuDeviceGetPCIBusId", |_| {
        Some(unsafe { write(PCI_BUS_IDS[gpu(device)? as usize], id, room) })
    })
}
