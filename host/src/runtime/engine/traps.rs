//! Keeping Wasmtime's signal handler in front of all others.
//!
//! A guest traps with a real fault, which Wasmtime's handler turns into an error. Wasmtime installs
//! that handler once, and passes other faults on to the one that it found. A crash reporter that
//! comes later would see traps first, and one that leaves would take Wasmtime's handler with it.
//!
//! So the handler that Wasmtime finds is [`pass_on`], and where that sends a fault can change:
//!
//! ```text
//! fault -> Wasmtime -> pass_on -> a handler that came later -> the one that was there earlier
//! ```

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};
use std::{mem, ptr};

use alongside_protocol::sync::{Mutex, PerProcess};
use libc::{sigaction, siginfo_t};

use super::Ticker;

type InfoHandler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// A flag that means nothing to a fault. It differs between the form of Wasmtime's handler that a
/// later one saved and the form that is installed, which shows when that later one has left.
const MARK: c_int = libc::SA_RESTART;

static SIGNALS: [Signal; 3] =
    [Signal::new(libc::SIGSEGV), Signal::new(libc::SIGILL), Signal::new(libc::SIGFPE)];

/// How many calls of [`behind_trap_handler`] are under way. All changes are made under this lock.
static CHANGING: PerProcess<Mutex<usize>> = PerProcess::new();

thread_local! {
    /// A later handler passes on to Wasmtime's what is not its own, which leads here again.
    static IN_LATER: Cell<bool> = const { Cell::new(false) };
}

struct Signal {
    number: c_int,
    wasmtime: Slot,
    earlier: Slot,
    later: Slot,
    marked: AtomicBool,
}

/// An action that a handler can read while it is replaced. The old one is leaked.
struct Slot(AtomicPtr<sigaction>);

/// Runs `create`, which has Wasmtime install its handler unless it has done so.
pub(super) fn while_creating_engine<T>(create: impl FnOnce() -> T) -> T {
    let _changing = CHANGING.get().lock();
    if installed().next().is_some() {
        return create();
    }
    let ours = (pass_on as InfoHandler as *const ()).addr();
    for signal in &SIGNALS {
        let earlier = signal.current();
        signal.earlier.set(earlier);
        let sa_flags = libc::SA_SIGINFO | libc::SA_NODEFER | libc::SA_ONSTACK;
        signal.install(&sigaction { sa_sigaction: ours, sa_flags, ..earlier });
    }
    let created = create();
    for signal in &SIGNALS {
        match signal.current() {
            // The program has an engine of its own, or this processor does not use the signal.
            unchanged if unchanged.sa_sigaction == ours => signal.install_earlier(),
            wasmtime => signal.wasmtime.set(wasmtime),
        }
    }
    created
}

/// Runs `change`, which installs or removes handlers for faults, as if no guest had ever run. Those
/// handlers then get every fault that is not a guest's trap. Guests pause meanwhile.
pub fn behind_trap_handler<T>(change: impl FnOnce() -> T) -> T {
    struct Finish(libc::stack_t);
    impl Drop for Finish {
        fn drop(&mut self) {
            // Wasmtime's handler needs more room than a crash reporter gives its own.
            if self.0.ss_flags == 0 && signal_stack().ss_size < self.0.ss_size {
                // SAFETY: this thread had this stack a moment ago, and its owner still keeps it.
                unsafe { libc::sigaltstack(&raw const self.0, ptr::null_mut()) };
            }
            let mut changing = CHANGING.get().lock();
            *changing = changing.saturating_sub(1);
            if *changing == 0 {
                installed().for_each(Signal::go_in_front_of_earlier);
            }
            Ticker::of_process().resume();
        }
    }

    Ticker::of_process().pause();
    let mut changing = CHANGING.get().lock();
    if *changing == 0 {
        installed().for_each(Signal::go_in_front_of_later);
        installed().for_each(Signal::install_earlier);
    }
    *changing += 1;
    // Not held, because `change` may wait for a thread that is about to make a change too.
    drop(changing);
    let _finish = Finish(signal_stack());
    change()
}

/// Goes back in front of any handler that has been installed without [`behind_trap_handler`].
pub(super) fn reclaim() {
    if let Some(changing) = CHANGING.get().try_lock()
        && *changing == 0
    {
        installed().for_each(Signal::go_in_front_of_later);
    }
}

fn installed() -> impl Iterator<Item = &'static Signal> {
    SIGNALS.iter().filter(|signal| signal.wasmtime.get().is_some())
}

extern "C" fn pass_on(number: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let Some(signal) = SIGNALS.iter().find(|signal| signal.number == number) else { return };
    match (signal.later.get().filter(|_| !IN_LATER.get()), signal.earlier.get()) {
        (Some(later), _) => {
            IN_LATER.set(true);
            signal.deliver(later, info, context);
            IN_LATER.set(false);
            signal.forget_later_if_gone(&signal.current());
        }
        (None, Some(earlier)) => signal.deliver(earlier, info, context),
        (None, None) => {}
    }
}

impl Signal {
    const fn new(number: c_int) -> Self {
        let [wasmtime, earlier, later] = [const { Slot(AtomicPtr::new(ptr::null_mut())) }; 3];
        Self { number, wasmtime, earlier, later, marked: AtomicBool::new(false) }
    }

    fn current(&self) -> sigaction {
        // SAFETY: zeros are a valid action, and the call only writes to it.
        unsafe {
            let mut action = mem::zeroed();
            sigaction(self.number, ptr::null(), &raw mut action);
            action
        }
    }

    fn install(&self, action: &sigaction) {
        // SAFETY: its handler is `pass_on`, or one that has been installed for this signal before.
        unsafe { sigaction(self.number, action, ptr::null_mut()) };
    }

    fn install_earlier(&self) {
        self.earlier.get().inspect(|earlier| self.install(earlier));
    }

    fn install_wasmtime(&self) {
        let mark = if self.marked.load(SeqCst) { MARK } else { 0 };
        if let Some(wasmtime) = self.wasmtime.get() {
            self.install(&sigaction { sa_flags: wasmtime.sa_flags & !MARK | mark, ..*wasmtime });
        }
    }

    fn go_in_front_of_earlier(&self) {
        let current = self.current();
        if !self.wasmtime.holds(&current) {
            self.earlier.set(current);
            self.install_wasmtime();
        }
    }

    fn go_in_front_of_later(&self) {
        let current = self.current();
        if self.wasmtime.holds(&current) {
            return self.forget_later_if_gone(&current);
        }
        self.later.set(current);
        self.marked.fetch_not(SeqCst);
        self.install_wasmtime();
    }

    fn forget_later_if_gone(&self, current: &sigaction) {
        let marked = current.sa_flags & MARK != 0;
        if self.wasmtime.holds(current) && self.marked.swap(marked, SeqCst) != marked {
            self.later.0.store(ptr::null_mut(), SeqCst);
        }
    }

    /// Does with a signal what the kernel would if `action` were installed.
    fn deliver(&self, action: &sigaction, info: *mut siginfo_t, context: *mut c_void) {
        // SAFETY: the flag says which type a handler has, and these arguments are the kernel's.
        unsafe {
            match action.sa_sigaction {
                libc::SIG_DFL | libc::SIG_IGN => {
                    self.install(action);
                    // A fault comes again when this returns, but a signal that was sent does not.
                    if info.as_ref().is_some_and(|info| info.si_code <= 0) {
                        libc::raise(self.number);
                    }
                }
                handler if action.sa_flags & libc::SA_SIGINFO != 0 => {
                    mem::transmute::<usize, InfoHandler>(handler)(self.number, info, context);
                }
                handler => mem::transmute::<usize, extern "C" fn(c_int)>(handler)(self.number),
            }
        }
    }
}

impl Slot {
    fn get(&self) -> Option<&'static sigaction> {
        // SAFETY: it is null, or was leaked by `set` and is never written to.
        unsafe { self.0.load(SeqCst).as_ref() }
    }

    fn set(&self, action: sigaction) {
        self.0.store(Box::leak(Box::new(action)), SeqCst);
    }

    fn holds(&self, action: &sigaction) -> bool {
        self.get().is_some_and(|held| held.sa_sigaction == action.sa_sigaction)
    }
}

fn signal_stack() -> libc::stack_t {
    // SAFETY: zeros are a valid description of a stack, and the call only writes to it.
    unsafe {
        let mut stack = mem::zeroed();
        libc::sigaltstack(ptr::null(), &raw mut stack);
        stack
    }
}
