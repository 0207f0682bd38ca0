//! What happens to objects when their process has other clusters, forks, stands still or exits.
//!
//! Each test runs this executable again for a scene that needs a process of its own.

#![cfg(test)]

use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, mem, panic, process, thread};

use alongside::{Builder, Cluster, ErrorKind, Object, Options, OutputLine, Tensor};
use testkit::{cache_directory, fixture};

const IN_SCENE: &str = "ALONGSIDE_TEST_IN_SCENE";

/// Plays `scene` in a new process that runs only the calling test, and gives the lines that it marked.
fn lines_of(scene: fn()) -> Vec<String> {
    if env::var_os(IN_SCENE).is_some() {
        scene();
        process::exit(0);
    }
    let test = thread::current().name().unwrap().to_owned();
    let mut command = Command::new(env::current_exe().unwrap());
    let output =
        command.args(["--exact", &test, "--nocapture"]).env(IN_SCENE, "1").output().unwrap();
    let text = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{}: {text}", output.status);
    text.lines().filter_map(|line| line.strip_prefix("> ")).map(str::to_owned).collect()
}

fn builder() -> Builder {
    let builder = Cluster::builder().cache_directory(Some(cache_directory()));
    builder.on_output(|line| eprintln!("> {}", line.text))
}

fn cluster() -> Cluster {
    builder().local(1).unwrap()
}

fn constructed(cluster: &Cluster, label: &str) -> Object {
    let class = cluster.load(fixture("probe")).unwrap().class("probe").unwrap();
    let object = class.create((label,)).unwrap().on(cluster.devices()[0]);
    object.call::<u64>("push", (0,)).wait().unwrap();
    object
}

#[test]
fn clusters_with_low_limits_do_not_take_each_others_places() {
    let lines = lines_of(|| {
        let clusters = [(); 2].map(|()| builder().max_instances(1).local(1).unwrap());
        let objects = clusters.each_ref().map(|cluster| constructed(cluster, "one"));
        objects.iter().for_each(|object| object.close().unwrap());
    });
    assert_eq!(lines, ["construct one", "construct one", "destruct one", "destruct one"]);
}

#[test]
fn a_normal_exit_runs_the_destructors_of_objects_that_are_still_held() {
    let lines = lines_of(|| mem::forget(constructed(&cluster(), "held")));
    assert_eq!(lines, ["construct held", "destruct held"]);
}

#[test]
fn a_normal_exit_waits_for_the_calls_and_destructor_of_a_dropped_object() {
    let lines = lines_of(|| {
        let object = constructed(&cluster(), "dropped");
        object.call::<()>("sleep", (50,)).submit().unwrap();
        object.call::<()>("say", ("last words",)).submit().unwrap();
    });
    assert_eq!(lines, ["construct dropped", "last words", "destruct dropped"]);
}

#[test]
fn a_timeout_does_not_count_the_time_in_which_a_running_guest_has_no_core() {
    let lines = lines_of(|| {
        let (printed, lines) = mpsc::channel();
        let print = move |line: OutputLine| {
            eprintln!("> {}", line.text);
            _ = printed.send(());
        };
        let cluster = builder().on_output(print).local(1).unwrap();
        let class = cluster.load(fixture("probe")).unwrap().class("probe").unwrap();
        let class = class.with_options(Options::new().timeout(Duration::from_secs(1)));
        let object = class.create(("a",)).unwrap().on(cluster.devices()[0]);
        // It watches the clock for longer than its timeout, but stands still for nearly all of that.
        let spinning = object.call::<()>("spin", (1500,)).submit().unwrap();
        // The constructor prints, and the method starts straight after it.
        lines.recv().unwrap();
        let script = "kill -STOP $PPID; sleep 1.5; kill -CONT $PPID";
        assert!(Command::new("sh").args(["-c", script]).status().unwrap().success());
        spinning.wait().unwrap();
    });
    assert_eq!(lines, ["construct a", "destruct a"]);
}

#[test]
fn in_a_forked_child_calls_fail_and_drops_and_exit_leave_the_parents_objects_alone() {
    let lines = lines_of(|| {
        let cluster = cluster();
        let (object, busy) = (constructed(&cluster, "kept"), constructed(&cluster, "busy"));
        let array = cluster.put(Tensor::scalar(1), cluster.devices()[0]).unwrap();
        let pending = busy.call::<()>("sleep", (3_600_000,)).submit().unwrap();

        // SAFETY: the child only uses the library, which promises to work there, and then exits.
        let child = unsafe { libc::fork() };
        if child == 0 {
            // A panic would end this thread alone, which is a success to the parent.
            panic::set_hook(Box::new(|panic| {
                eprintln!("{panic}");
                process::abort();
            }));
            // SAFETY: it takes no pointer. The signal ends a child that hangs.
            unsafe { libc::alarm(60) };
            pending.cancel();
            assert!(pending.wait_for(Duration::MAX) && pending.is_done());
            let errors = [
                object.call::<u64>("push", (0,)).wait().unwrap_err(),
                array.read().unwrap_err(),
                pending.per_device::<()>().remove(0).unwrap_err(),
                pending.wait().unwrap_err(),
                cluster.load(fixture("counter")).unwrap_err(),
            ];
            for error in errors {
                assert_eq!(error.kind(), ErrorKind::HostLost);
                assert!(error.message().contains("fork"), "{error}");
            }
            object.close().unwrap();
            array.delete();
            cluster.close();
            drop((object, busy, array, cluster));
            eprintln!("> the child exits");
            process::exit(0);
        }

        let mut status = -1;
        // SAFETY: `status` outlives the call.
        assert_eq!((unsafe { libc::waitpid(child, &raw mut status, 0) }, status), (child, 0));
        assert!(!pending.is_done());
        assert_eq!(object.call::<u64>("push", (0,)).wait().unwrap(), 2);
        assert_eq!(array.read().unwrap(), Tensor::scalar(1));
        eprintln!("> the parent exits");
        pending.cancel();
        // Whether or not the call had started, nothing more is printed for this object.
        busy.call::<()>("panic-on", ([0],)).wait().unwrap_err();
    });
    let lines: Vec<_> =
        lines.iter().filter(|it| it.contains("struct") || it.contains("exits")).collect();
    assert_eq!(
        lines,
        [
            "construct kept",
            "construct busy",
            "the child exits",
            "the parent exits",
            "destruct kept"
        ]
    );
}
