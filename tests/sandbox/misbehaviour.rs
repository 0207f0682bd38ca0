//! Each misdeed, in a constructor, a method and a destructor, beside a neighbour.

use std::io::ErrorKind::WouldBlock;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::time::Duration;
use std::{fs, thread};

use alongside::ErrorKind::{self, *};
use alongside::Options;
use testkit::Rig;

use crate::deed::Deed;
use crate::descriptors;
use crate::expect::fails;
use crate::guests::{MIB, act, memory_limit, ping, scripted, unruly};

/// Has three objects on one device do `deed` at once, each at another point of its life.
fn always_fails(deed: Deed, options: Options, kind: ErrorKind, text: &str) {
    let rig = Rig::new(1);
    let neighbour = unruly(&rig, Options::new());
    let object = |first, last| scripted(&rig, options.clone(), first, last);
    let in_constructor = || {
        let object = object(&deed, &Deed::Nothing);
        let error = fails(ping(&object), kind, text);
        assert!(error.message().starts_with("in the constructor: "), "{error}");
        fails(ping(&object), Poisoned, "its constructor failed");
        object.close().expect("a poisoned object closes");
    };
    let in_method = || {
        let object = object(&Deed::Nothing, &Deed::Panic);
        fails(act(&object, deed.clone()), kind, text);
        fails(ping(&object), Poisoned, text);
        object.close().expect("a poisoned instance runs no destructor");
    };
    let in_destructor = || {
        let object = object(&Deed::Nothing, &deed);
        ping(&object).expect("it is sound until it is closed");
        let error = fails(object.close(), kind, text);
        assert!(error.message().starts_with("in the destructor: "), "{error}");
        object.close().expect("only the first close reports");
    };
    thread::scope(|scope| {
        let threads =
            [scope.spawn(in_constructor), scope.spawn(in_method), scope.spawn(in_destructor)];
        for expected in 1.. {
            let over = threads.iter().all(|thread| thread.is_finished());
            assert_eq!(ping(&neighbour).expect("the neighbour answers"), expected);
            if over {
                break;
            }
            thread::sleep(Duration::from_millis(5));
        }
    });
    drop(neighbour);
    rig.assert_empties();
}

#[test]
fn a_guest_that_spins_sleeps_or_fills_memory_for_ever_times_out() {
    // Side by side, as each destructor takes its 5 s.
    thread::scope(|scope| {
        for deed in [Deed::Spin, Deed::Sleep, Deed::Fill] {
            let options = Options::new().timeout(Duration::from_secs(2));
            scope.spawn(|| always_fails(deed, options, Timeout, "ran past its timeout of"));
        }
    });
}

#[test]
fn endless_recursion_traps() {
    always_fails(Deed::Recurse, Options::new(), Trap, "call stack exhausted");
}

#[test]
fn a_panic_traps() {
    always_fails(Deed::Panic, Options::new(), Trap, "asked to panic");
}

#[test]
fn an_exit_traps_whatever_its_status() {
    always_fails(Deed::Exit(0), Options::new(), Trap, "exited with status 0");
    always_fails(Deed::Exit(1), Options::new(), Trap, "exited with status 1");
}

#[test]
fn endless_allocation_runs_out_of_memory() {
    always_fails(Deed::Allocate, memory_limit(16 * MIB), OutOfMemory, "limit is 16.0 MiB");
}

#[test]
fn hoarded_tensors_run_out_of_memory_even_if_they_are_empty() {
    for deed in [Deed::HoardTensors, Deed::HoardEmptyTensors] {
        always_fails(deed, memory_limit(8 * MIB), OutOfMemory, "limit is 8.0 MiB");
    }
}

#[test]
fn hoarded_wasi_handles_run_out_of_memory() {
    always_fails(Deed::HoardHandles, Options::new(), OutOfMemory, "limit of 512 open files");
}

#[test]
fn hoarded_files_run_out_of_memory() {
    // So that each guest meets its own limit before they all meet the process's.
    descriptors::allow(4096);
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), "").unwrap();
    let options = Options::new().read_dir("/data", folder.path());
    always_fails(Deed::HoardFiles("/data/file"), options, OutOfMemory, "limit of 512 open files");
}

#[test]
fn hoarded_directory_listings_run_out_of_memory() {
    let folder = tempfile::tempdir().unwrap();
    for nth in 0..500 {
        fs::write(folder.path().join(format!("{nth:0200}")), "").unwrap();
    }
    let options = memory_limit(4 * MIB).read_dir("/data", folder.path());
    always_fails(Deed::HoardListings("/data"), options, OutOfMemory, "limit is 4.0 MiB");
}

#[test]
fn a_huge_poll_list_runs_out_of_handles() {
    always_fails(Deed::Poll(200_000), Options::new(), OutOfMemory, "limit of 100000 handles");
}

#[test]
fn a_file_that_was_not_given_is_neither_read_nor_written() {
    let folder = tempfile::tempdir().unwrap();
    let secret = folder.path().join("secret");
    fs::write(&secret, "secret").unwrap();
    for deed in [Deed::ReadFile, Deed::WriteFile] {
        always_fails(deed(secret.display().to_string()), Options::new(), Trap, "No such file");
    }
    assert_eq!(fs::read_to_string(secret).unwrap(), "secret");
}

#[test]
fn no_socket_can_be_opened() {
    let tcp = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let udp = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let [tcp_port, udp_port] = [tcp.local_addr(), udp.local_addr()].map(|it| it.unwrap().port());
    for deed in [Deed::Connect(tcp_port), Deed::Listen, Deed::SendUdp(udp_port)] {
        always_fails(deed, Options::new(), Trap, "Permission denied");
    }
    tcp.set_nonblocking(true).unwrap();
    udp.set_nonblocking(true).unwrap();
    assert_eq!(tcp.accept().unwrap_err().kind(), WouldBlock);
    assert_eq!(udp.recv(&mut [0; 8]).unwrap_err().kind(), WouldBlock);
}
