//! Giving guests IEEE arithmetic on XLA's threads.
//!
//! XLA has the processor flush subnormal numbers to zero while its programs run. A guest that starts
//! on such a thread would compute other results than it does in an eager call.

/// While it lives, this thread keeps subnormal numbers.
pub(crate) struct Ieee(register::Word);

impl Ieee {
    pub(crate) fn enter() -> Self {
        let before = register::read();
        register::write(before & !register::FLUSH);
        Self(before)
    }
}

impl Drop for Ieee {
    fn drop(&mut self) {
        register::write(self.0);
    }
}

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub(super) type Word = u32;
    /// MXCSR's flush-to-zero and denormals-are-zero.
    pub(super) const FLUSH: Word = 1 << 15 | 1 << 6;

    pub(super) fn read() -> Word {
        let mut word = 0;
        // SAFETY: it writes four bytes through the pointer.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut word, options(nostack, preserves_flags)) };
        word
    }

    pub(super) fn write(word: Word) {
        // SAFETY: the mode is either the one that Rust assumes, or the one that the thread came with.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const word, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub(super) type Word = u64;
    /// FPCR's flush-to-zero.
    pub(super) const FLUSH: Word = 1 << 24;

    pub(super) fn read() -> Word {
        let word;
        // SAFETY: any program may read this register.
        unsafe { asm!("mrs {}, fpcr", out(reg) word, options(nostack, preserves_flags)) };
        word
    }

    pub(super) fn write(word: Word) {
        // SAFETY: the mode is either the one that Rust assumes, or the one that the thread came with.
        unsafe { asm!("msr fpcr, {}", in(reg) word, options(nostack)) };
    }
}

/// XLA leaves other processors' modes alone.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub(super) type Word = u32;
    pub(super) const FLUSH: Word = 0;

    pub(super) fn read() -> Word {
        0
    }

    pub(super) fn write(_: Word) {}
}
