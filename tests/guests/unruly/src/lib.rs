//! Misbehaves on request, so that tests can watch the sandbox hold.

mod deeds;

/// Misbehaves on request.
#[alongside_guest::component]
mod unruly {
    use std::hash::{BuildHasher, RandomState};
    use std::time::UNIX_EPOCH;
    use std::{hint, io, iter};

    use alongside_guest::Tensor;

    use crate::deeds;

    /// Something to do. Sockets only ever aim at 127.0.0.1.
    pub enum Deed {
        Nothing,
        /// Computes without end.
        Spin,
        /// Sleeps for an hour.
        Sleep,
        /// Exhausts WebAssembly's call stack.
        Recurse,
        Panic,
        Exit(i32),
        /// Allocates and touches memory without end.
        Allocate,
        /// Makes host tensors of 1 MiB without end, from one small buffer.
        HoardTensors,
        /// Makes WASI pollables without end.
        HoardHandles,
        /// Makes host tensors of no bytes without end.
        HoardEmptyTensors,
        /// Opens this file again and again, and never closes it.
        HoardFiles(String),
        /// Writes this many bytes to each of stdout and stderr: half in lines, half with no end.
        Flood(u64),
        ReadFile(String),
        /// Writes "written" to this file.
        WriteFile(String),
        /// Opens a TCP connection to this port.
        Connect(u16),
        Listen,
        SendUdp(u16),
        ReadEnv(String),
        ReadStdin,
        /// Sleeps for this many milliseconds.
        Nap(u64),
        /// Fills 16 MiB without end, each time in one instruction.
        Fill,
        /// Polls a list that names one pollable this many times.
        Poll(u32),
        /// Lists this directory again and again, and never closes a listing.
        HoardListings(String),
        /// Gives the names in this directory, sorted, with commas between them.
        List(String),
        /// Opens this file so many times over, and then closes them all.
        OpenFiles((String, u32)),
        /// Asks for this many random bytes at once, and gives how many came and how many differ.
        Random(u64),
        /// As `Random`, from the insecure generator.
        InsecureRandom(u64),
        /// Sleeps until the clock shows this many milliseconds more.
        NapUntil(u64),
    }

    /// Does a deed in its constructor, its methods or its destructor.
    pub struct Unruly {
        in_destructor: Deed,
        pings: u32,
    }

    impl Unruly {
        pub fn new(in_constructor: &Deed, in_destructor: Deed) -> Self {
            act(in_constructor);
            Self { in_destructor, pings: 0 }
        }

        /// Does the deed and returns what it read. Panics if its I/O fails.
        pub fn act(&self, deed: &Deed) -> String {
            act(deed)
        }

        /// Does the deed and returns what it read, or why its I/O failed.
        pub fn attempt(&self, deed: &Deed) -> io::Result<String> {
            deeds::attempt(deed)
        }

        /// Counts from 1.
        pub fn ping(&mut self) -> u32 {
            self.pings += 1;
            self.pings
        }

        pub fn huge_list(&self, len: u32) -> Vec<u32> {
            (0..len).collect()
        }

        pub fn huge_bytes(&self, len: u32) -> Vec<u8> {
            vec![7; len as usize]
        }

        pub fn huge_string(&self, len: u32) -> String {
            "x".repeat(len as usize)
        }

        /// A uint8 tensor that the guest never holds whole. From 4 GiB on it has rows of 1 MiB.
        pub fn huge_tensor(&self, bytes: u64) -> Tensor {
            const ROW: usize = 1 << 20;
            if let Ok(length) = usize::try_from(bytes) {
                return Tensor::from_elements(&[length], iter::repeat_n(7_u8, length));
            }
            let rows = usize::try_from(bytes / ROW as u64).unwrap_or(usize::MAX);
            Tensor::from_elements(&[rows, ROW], (0..rows).flat_map(|_| iter::repeat_n(7_u8, ROW)))
        }

        /// Whether this much memory can be had. A refusal is survived.
        pub fn try_reserve(&self, bytes: u32) -> bool {
            let mut memory = Vec::<u8>::new();
            let granted = memory.try_reserve_exact(bytes as usize).is_ok();
            hint::black_box(memory);
            granted
        }

        pub fn symlink(&self, target: &str, link: &str) -> io::Result<()> {
            deeds::symlink(target, link)
        }

        /// Nanoseconds since 1970, and a random number.
        pub fn clock_and_random(&self) -> (u64, u64) {
            let now = UNIX_EPOCH.elapsed().unwrap().as_nanos();
            (now.try_into().unwrap(), RandomState::new().hash_one(0))
        }
    }

    impl Drop for Unruly {
        fn drop(&mut self) {
            act(&self.in_destructor);
        }
    }

    /// Does the deed and returns what it read. Panics if its I/O fails.
    pub fn act(deed: &Deed) -> String {
        deeds::attempt(deed).unwrap_or_else(|error| panic!("the deed failed: {error}"))
    }
}
