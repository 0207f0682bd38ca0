//! Asking NVIDIA's driver, which is loaded at run time so that one binary serves every machine.
//!
//! Only `cuInit` and the `cuDeviceGet` family are used. They create no context, so they take no
//! memory on the GPUs. The signatures are those of `cuda.h`.

use std::error::Error;
use std::ffi::{CStr, c_char, c_int, c_uint};
use std::fmt::Write;
use std::mem::ManuallyDrop;
use std::path::Path;

use alongside_protocol::{Gpu, printable};
use libloading::Library;

type Status = c_int;
type Device = c_int;
type GetText = unsafe extern "C" fn(*mut c_char, c_int, Device) -> Status;

const SUCCESS: Status = 0;
const NO_DEVICE: Status = 100;
const NOT_READY: Status = 802;

struct Driver {
    init: unsafe extern "C" fn(c_uint) -> Status,
    count: unsafe extern "C" fn(*mut c_int) -> Status,
    get: unsafe extern "C" fn(*mut Device, c_int) -> Status,
    uuid: unsafe extern "C" fn(*mut [u8; 16], Device) -> Status,
    name: GetText,
    pci_bus_id: GetText,
}

/// Why no GPU is available.
#[derive(Debug, thiserror::Error)]
pub(super) enum DriverError {
    #[error("the driver's library cannot be loaded: {}", .0.source().unwrap_or(.0))]
    Unloadable(libloading::Error),
    #[error("{function} failed with CUDA error {status}{}", hint(*.status))]
    Failed { function: &'static str, status: Status },
    #[error("the driver sees none")]
    NoDevices,
}

impl DriverError {
    /// Whether it may end by itself, as it does once a machine has finished starting.
    pub(super) fn may_pass(&self) -> bool {
        matches!(self, Self::Failed { status: NOT_READY, .. })
    }
}

/// The visible GPUs, of which there is at least one.
pub(super) fn gpus(library: &Path) -> Result<Vec<Gpu>, DriverError> {
    let driver = Driver::load(library).map_err(DriverError::Unloadable)?;
    let mut count = 0;
    // SAFETY: `cuInit` takes flags, which must be 0.
    match unsafe { (driver.init)(0) } {
        NO_DEVICE => {}
        status => {
            check("cuInit", status)?;
            // SAFETY: it writes one integer through the pointer.
            check("cuDeviceGetCount", unsafe { (driver.count)(&mut count) })?;
        }
    }
    if count <= 0 {
        return Err(DriverError::NoDevices);
    }
    (0..count).map(|ordinal| driver.describe(ordinal)).collect()
}

impl Driver {
    fn load(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the library is NVIDIA's driver, whose initializers are safe to run on any thread,
        // and each symbol has the signature that its field gives. It is never unloaded, as the
        // driver starts threads of its own, so the pointers stay valid.
        unsafe {
            let library = ManuallyDrop::new(Library::new(path)?);
            Ok(Self {
                init: *library.get(c"cuInit")?,
                count: *library.get(c"cuDeviceGetCount")?,
                get: *library.get(c"cuDeviceGet")?,
                // The second version tells the parts of a partitioned GPU apart.
                uuid: *library
                    .get(c"cuDeviceGetUuid_v2")
                    .or_else(|_| library.get(c"cuDeviceGetUuid"))?,
                name: *library.get(c"cuDeviceGetName")?,
                pci_bus_id: *library.get(c"cuDeviceGetPCIBusId")?,
            })
        }
    }

    fn describe(&self, ordinal: c_int) -> Result<Gpu, DriverError> {
        let (mut device, mut uuid) = (0, [0; 16]);
        // SAFETY: it writes one device through the pointer.
        check("cuDeviceGet", unsafe { (self.get)(&mut device, ordinal) })?;
        // SAFETY: it writes a `CUuuid`, which is 16 bytes, through the pointer.
        check("cuDeviceGetUuid", unsafe { (self.uuid)(&mut uuid, device) })?;
        let mut gpu = Gpu::default();
        gpu.ordinal = ordinal.unsigned_abs();
        gpu.name = text("cuDeviceGetName", self.name, device)?;
        gpu.pci_bus_id = text("cuDeviceGetPCIBusId", self.pci_bus_id, device)?.to_lowercase();
        gpu.uuid = uuid.iter().enumerate().fold("GPU".to_owned(), |mut text, (nth, byte)| {
            let dash = if matches!(nth, 0 | 4 | 6 | 8 | 10) { "-" } else { "" };
            _ = write!(text, "{dash}{byte:02x}");
            text
        });
        Ok(gpu)
    }
}

fn text(name: &'static str, get: GetText, device: Device) -> Result<String, DriverError> {
    const ROOM: c_int = 255;
    let mut bytes = [0_u8; ROOM as usize + 1];
    // SAFETY: it writes at most `ROOM` bytes through the pointer.
    check(name, unsafe { get(bytes.as_mut_ptr().cast(), ROOM, device) })?;
    Ok(printable(
        &CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy(),
        bytes.len(),
    ))
}

fn check(function: &'static str, status: Status) -> Result<(), DriverError> {
    if status == SUCCESS { Ok(()) } else { Err(DriverError::Failed { function, status }) }
}

/// What to do about the failures that are cured on the machine, and not in the program.
fn hint(status: Status) -> &'static str {
    match status {
        34 => ": the library is the CUDA toolkit's stub, so take its directory off LD_LIBRARY_PATH",
        NOT_READY => ": the system is not ready, so check that the driver's daemons are running",
        803 => ": the library and the kernel's driver are of different versions",
        804 => ": this GPU cannot use the forward-compatible library",
        _ => "",
    }
}
