//! Where this module's memory comes from.
//!
//! A call makes some twenty small allocations, and another thread often frees them, which mimalloc
//! does much faster than the system. But an idle process would keep what mimalloc has freed, so
//! large blocks are the system's. It is built not to ask for huge pages, with which each device's
//! thread would take 1.5 MiB.

use std::alloc::{GlobalAlloc, Layout, System};

use mimalloc::MiMalloc;

const LARGE_BYTES: usize = 64 << 10;

#[global_allocator]
static ALLOCATOR: BySize = BySize;

struct BySize;

// SAFETY: a block's size decides its allocator, and callers give that size whenever they hand the
// block back. Each method passes on its own caller's promises.
unsafe impl GlobalAlloc for BySize {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // `MiMalloc` always asks for an alignment, which is slower, though a word's comes for free.
        if layout.size() < LARGE_BYTES && layout.align() <= align_of::<usize>() {
            // SAFETY: any size may be asked for, and `MiMalloc` frees and resizes such a block too.
            return unsafe { libmimalloc_sys::mi_malloc(layout.size()) }.cast();
        }
        // SAFETY: as above.
        unsafe { owner(layout.size()).alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe { owner(layout.size()).alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { owner(layout.size()).dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above. A block that changes hands is copied to a new one, which cannot overlap
        // it, and the caller promises that `size` makes a valid layout.
        unsafe {
            if (layout.size() < LARGE_BYTES) == (size < LARGE_BYTES) {
                return owner(size).realloc(block, layout, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

#[inline(always)]
fn owner(size: usize) -> &'static dyn GlobalAlloc {
    if size < LARGE_BYTES { &MiMalloc } else { &System }
}
