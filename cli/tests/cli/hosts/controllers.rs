//! What a host does when a controller's process ends, or forks.

use std::io::{self, Write};
use std::time::Duration;
use std::{env, mem, process, thread};

use alongside::{Cluster, ErrorKind, Object};
use rustix::process::{Signal, WaitOptions, wait};

use super::background::{Background, eventually};
use super::rig::{Host, TOKEN, witness};
use crate::rig::command;

const ADDRESS: &str = "TEST_HOST_ADDRESS";
const FOLDER: &str = "TEST_HOST_FOLDER";

/// Runs the current test again in another process, in which [`as_controller`] gives a witness.
fn start_controller(host: &Host) -> Background {
    let mut command = command(env::current_exe().unwrap().to_str().unwrap());
    command.args(["--exact", "--nocapture", thread::current().name().unwrap()]);
    Background::start(command.env(ADDRESS, &host.address).env(FOLDER, host.path("")))
}

fn as_controller() -> Option<Object> {
    let cluster = Cluster::builder().token(TOKEN).connect([env::var(ADDRESS).ok()?]).unwrap();
    Some(witness(&cluster, 0, env::var_os(FOLDER)?.into()))
}

/// Says whether this is the child.
fn fork() -> bool {
    // SAFETY: only a controller's process forks, when its other threads are idle and hold no lock
    // that the child needs. The C library makes its allocator safe to use in the child.
    let id = unsafe { libc::fork() };
    assert!(id >= 0, "cannot fork");
    id == 0
}

fn wait_for_the_test_to_end() -> ! {
    io::copy(&mut io::stdin(), &mut io::sink()).unwrap();
    process::exit(0)
}

#[test]
fn a_killed_controllers_objects_are_destructed_and_freed() {
    let hosts = [Host::start(""), Host::start("--listen tcp://127.0.0.1:0")];
    for host in &hosts {
        let mut controller = Background::start(&mut host.run_witness());
        eventually("both instances lived", || host.ps().len() == 2);
        assert!(!host.witness_is_destructed());
        controller.kill();
    }
    for host in &hosts {
        eventually("the destructor ran", || host.witness_is_destructed());
        eventually("no instance was left", || host.ps().is_empty());
    }
}

#[test]
fn a_normal_exit_waits_for_remote_destructors() {
    if let Some(witness) = as_controller() {
        let mut go = String::new();
        println!("ready");
        io::stdin().read_line(&mut go).unwrap();
        mem::forget(witness);
        println!("exiting");
        process::exit(7);
    }
    let host = Host::start("");
    let mut controller = start_controller(&host);
    controller.until_it_says("ready");
    // A controller that did not wait would be gone long before the host went on.
    host.process.signal(Signal::STOP);
    drop(controller.take_stdin());
    controller.until_it_says("exiting");
    thread::scope(|scope| {
        scope.spawn(|| {
            thread::sleep(Duration::from_millis(500));
            host.process.signal(Signal::CONT);
        });
        controller.finish().exits(7);
        assert!(host.witness_is_destructed());
    });
}

#[test]
fn a_forked_child_leaves_its_parents_remote_objects_alone() {
    if let Some(witness) = as_controller() {
        let ping = |it: &Object| it.call::<u32>("ping", ()).wait().map_err(|it| it.kind());
        if fork() {
            println!("the child got {:?}", ping(&witness));
            drop(witness);
            process::exit(0);
        }
        wait(WaitOptions::empty()).unwrap();
        println!("the parent got {:?}.", ping(&witness));
        wait_for_the_test_to_end();
    }
    let host = Host::start("");
    let mut controller = start_controller(&host);
    controller.until_it_says("the parent got");
    assert!(!host.witness_is_destructed());
    drop(controller.take_stdin());
    let refusal = format!("the child got Err({:?})", ErrorKind::HostLost);
    controller.finish().exits(0).prints(&refusal).prints("the parent got Ok(2)");
}

#[test]
fn a_forked_child_does_not_keep_its_killed_parents_connection_alive() {
    if let Some(_witness) = as_controller() {
        if fork() {
            println!("forked");
        }
        wait_for_the_test_to_end();
    }
    let host = Host::start("");
    let mut controller = start_controller(&host);
    let mut stdin = controller.take_stdin();
    controller.until_it_says("forked");
    controller.kill();
    eventually("the destructor ran", || host.witness_is_destructed());
    stdin.write_all(b"\n").expect("the child is still there to read");
}
