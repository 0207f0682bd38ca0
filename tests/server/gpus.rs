//! Finding GPUs, with a stand-in driver on a made-up machine.

use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use alongside::{ErrorKind, Gpu};
use alongside_host::gpu::{self, Site};
use alongside_host::{Config, ServerConfig};
use alongside_protocol::Fault;
use testkit::fixture;

use crate::served::Served;

/// Where the made-up machine is, in a process that a test has started.
const MACHINE: &str = "STAND_IN_MACHINE";
const CASE: &str = "STAND_IN_CASE";
const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";
const FAILURE: &str = "STAND_IN_FAILURE";

/// Two NUMA nodes with a GPU each, and a third GPU of whose place nothing is known.
fn build_machine(root: &Path) {
    for (address, node, cpus) in [
        ("0000:3b:00.0", 0, "0-3,8-11"),
        ("0000:af:00.0", 1, "4-7,12,13"),
        ("0001:00:00.0", -1, ""),
    ] {
        let directory = root.join("bus/pci/devices").join(address);
        fs::create_dir_all(&directory).unwrap();
        fs::write(directory.join("numa_node"), format!("{node}\n")).unwrap();
        fs::write(directory.join("local_cpulist"), format!("{cpus}\n")).unwrap();
    }
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--edition=2024", "--crate-type=cdylib", "-o"]).arg(root.join("driver"));
    rustc.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/server/data/driver.rs"));
    assert!(rustc.status().unwrap().success());
}

/// Runs the calling test again for each case, in a process with that variable set, since the
/// driver reads its process's environment, once.
fn for_each_case<T>(cases: &[(Option<(&str, &str)>, T)], check: impl FnOnce(&T)) {
    if let Ok(nth) = env::var(CASE) {
        return check(&cases[nth.parse::<usize>().unwrap()].1);
    }
    let machine = tempfile::tempdir().unwrap();
    build_machine(machine.path());
    for (nth, (variable, _)) in cases.iter().enumerate() {
        let mut child = Command::new(env::current_exe().unwrap());
        child
            .args(["--exact", thread::current().name().unwrap()])
            .env_remove(VISIBLE)
            .envs(*variable);
        let output =
            child.env(MACHINE, machine.path()).env(CASE, nth.to_string()).output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(report.contains("ok. 1 passed"), "with {variable:?}: {report}");
    }
}

fn discover(usable_cpus: &[usize]) -> Result<Vec<Site>, Fault> {
    let machine = env::var(MACHINE).unwrap();
    gpu::discover_with(&Path::new(&machine).join("driver"), machine.as_ref(), usable_cpus)
}

type Identity = (u32, String, String, String, Option<u32>);

fn identity(gpu: &Gpu) -> Identity {
    let Gpu { ordinal, name, uuid, pci_bus_id, numa_node, .. } = gpu.clone();
    (ordinal, name, uuid, pci_bus_id, numa_node)
}

/// Serves these GPUs, and checks that the controller and guests see each on its own device.
fn serve(sites: &[Site]) -> Served {
    let served = Served::new(Config::new(1).beside(sites.to_vec()), ServerConfig::default());
    let cluster = served.connect();
    let expected: Vec<_> = sites.iter().map(|site| Some(identity(&site.gpu))).collect();
    let known: Vec<_> = cluster.devices().iter().map(|it| cluster.gpu(*it).map(identity)).collect();
    let ask =
        cluster.load(fixture("sited")).unwrap().function("gpu").unwrap().on(cluster.devices());
    assert_eq!(known, expected);
    assert_eq!(ask.call::<Vec<Option<Identity>>>(()).wait().unwrap(), expected);
    served
}

#[test]
fn each_gpu_gets_the_cores_of_its_node_that_the_process_may_use() {
    for_each_case(&[(None, ())], |()| {
        let sites = discover(&[2, 3, 4, 9, 13, 14]).unwrap();
        let places: Vec<_> = sites.iter().map(|it| (it.gpu.numa_node, &it.cpus[..])).collect();
        assert_eq!(places, [(Some(0), &[2, 3, 9][..]), (Some(1), &[4, 13]), (None, &[])]);
        let uuid = "GPU-a0a1a2a3-a4a5-a6a7-a8a9-aaabacadaeaf".into();
        assert_eq!(
            identity(&sites[0].gpu),
            (0, "Model 0".into(), uuid, "0000:3b:00.0".into(), Some(0))
        );
        assert_eq!(discover(&[0, 1]).unwrap()[1].cpus, [0; 0]);
    });
}

#[test]
fn only_visible_gpus_are_found_in_the_order_given() {
    let cases = [("2,0", &[2, 0][..]), ("1,-1,0", &[1]), ("GPU-b0b1b2b3,0", &[1, 0])];
    for_each_case(&cases.map(|(list, models)| (Some((VISIBLE, list)), models)), |models| {
        let found = discover(&[]).unwrap().into_iter().map(|it| (it.gpu.ordinal, it.gpu.name));
        let expected = (0..).zip(models.iter().map(|model| format!("Model {model}")));
        assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    });
}

#[test]
fn a_driver_that_sees_nothing_or_fails_says_so() {
    let cases = [
        (Some((VISIBLE, "")), "(CUDA_VISIBLE_DEVICES is \"\"): the driver sees none"),
        (Some((VISIBLE, "7")), "(CUDA_VISIBLE_DEVICES is \"7\"): the driver sees none"),
        (Some((FAILURE, "cuInit:803")), "cuInit failed with CUDA error 803: the library and the"),
        (Some((FAILURE, "cuDeviceGetName:999")), "cuDeviceGetName failed with CUDA error 999"),
    ];
    for_each_case(&cases, |why| {
        let message = discover(&[]).unwrap_err().message;
        assert!(
            message.starts_with("no NVIDIA GPU is available") && message.contains(why),
            "{message}"
        );
    });
}

#[test]
fn only_a_driver_that_is_not_ready_yet_is_worth_starting_again_for() {
    let cases = [("cuInit:802", ErrorKind::HostLost), ("cuInit:803", ErrorKind::InvalidArgument)];
    for_each_case(&cases.map(|(failure, kind)| (Some((FAILURE, failure)), kind)), |kind| {
        assert_eq!(discover(&[]).unwrap_err().kind, *kind);
    });
}

#[test]
fn a_machine_without_the_driver_says_so() {
    let empty = tempfile::tempdir().unwrap();
    let fault =
        gpu::discover_with(&empty.path().join("libcuda.so.1"), empty.path(), &[]).unwrap_err();
    for part in ["no NVIDIA GPU is available", "cannot be loaded", "libcuda.so.1"] {
        assert!(fault.message.contains(part), "{fault}");
    }
}

#[test]
fn a_gpus_identity_reaches_the_controller_and_guests() {
    for_each_case(&[(None, ())], |()| drop(serve(&discover(&[]).unwrap())));
}

#[test]
fn a_device_beside_no_gpu_has_none() {
    let served = Served::unix();
    let cluster = served.connect();
    let device = cluster.devices()[0];
    let ask = cluster.load(fixture("sited")).unwrap().function("gpu").unwrap().on(device);
    assert_eq!(
        (cluster.gpu(device), ask.call::<Option<Identity>>(()).wait().unwrap()),
        (None, None)
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_worker_is_pinned_to_its_gpus_cores_and_no_other_thread_is() {
    fn field(task: &Path, name: &str) -> Option<String> {
        let status = fs::read_to_string(task.join("status")).ok()?;
        Some(status.lines().find_map(|line| line.strip_prefix(name))?.trim().to_owned())
    }
    for_each_case(&[(Some((VISIBLE, "0,2")), ())], |()| {
        let all = field("/proc/self".as_ref(), "Cpus_allowed_list:").unwrap();
        let last = all.rsplit([',', '-']).next().unwrap();
        let near = Path::new(&env::var(MACHINE).unwrap()).join("bus/pci/devices/0000:3b:00.0");
        fs::write(near.join("local_cpulist"), last).unwrap();
        let _served = serve(&discover(&[last.parse().unwrap()]).unwrap());

        let mut workers = Vec::new();
        for task in fs::read_dir("/proc/self/task").unwrap().map(|task| task.unwrap().path()) {
            match field(&task, "Name:").zip(field(&task, "Cpus_allowed_list:")) {
                Some((name, cpus)) if name.starts_with("alongside-devic") => workers.push(cpus),
                Some((name, cpus)) => assert_eq!(cpus, all, "{name}"),
                None => {}
            }
        }
        assert!(workers == [last, &all] || workers == [&all, last], "{workers:?}");
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_caller_on_other_cores_leaves_constructors_and_long_calls_to_the_pinned_worker() {
    use std::sync::mpsc::channel;

    // SAFETY: an empty set is all zeros, and the size that is given is the set's.
    let here = unsafe {
        let here = usize::try_from(libc::sched_getcpu()).unwrap();
        let mut only_here = std::mem::zeroed();
        libc::CPU_SET(here, &mut only_here);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&only_here), &only_here), 0);
        here
    };
    let (printed, printers) = channel();
    // If there is no such core, the worker is only not pinned.
    let elsewhere = Site { gpu: Gpu::default(), cpus: vec![here ^ 1] };
    let cluster = alongside::Cluster::builder()
        .cache_directory(Some(testkit::cache_directory()))
        .on_output(move |_| _ = printed.send(thread::current().name().map(String::from)))
        .beside_sites(vec![Some(elsewhere)])
        .local(1)
        .unwrap();
    let class = cluster.load(fixture("probe")).unwrap().class("probe").unwrap();
    let probe = class.create(("x",)).unwrap().on(cluster.devices()[0]);
    probe.call::<String>("label", ()).wait().unwrap();
    probe.call::<()>("say", ("hello",)).wait().unwrap();
    let mut printers: Vec<_> = printers.try_iter().flatten().collect();
    assert!(printers.len() >= 2, "{printers:?}");
    printers.dedup();
    assert_eq!(printers, ["alongside-device-0"]);
}

#[test]
#[ignore = "needs an NVIDIA GPU that is not partitioned, and nvidia-smi"]
fn real_gpus_are_the_ones_that_nvidia_smi_lists() {
    let query = ["--query-gpu=uuid,name,pci.bus_id", "--format=csv,noheader"];
    let listed = Command::new("nvidia-smi").args(query).output().unwrap().stdout;
    let listed = String::from_utf8(listed).unwrap().to_lowercase();
    let sites = gpu::discover().unwrap();
    for Site { gpu, .. } in &sites {
        let line = format!("{}, {}, {:0>16}", gpu.uuid, gpu.name, gpu.pci_bus_id).to_lowercase();
        assert!(listed.lines().any(|it| it == line), "{line} is not in {listed}");
    }
    if env::var_os(VISIBLE).is_none() {
        assert_eq!(sites.len(), listed.lines().count());
    }
    serve(&sites);
}
