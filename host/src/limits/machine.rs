//! How much memory this process may have.

use std::fs;
use std::path::{Path, PathBuf};

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

/// The machine's memory, or that of this process's control group where that is less.
pub(crate) fn machine_memory_bytes() -> u64 {
    const IF_UNKNOWN: u64 = 8 << 30;
    let wanted = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let machine = match System::new_with_specifics(wanted).total_memory() {
        0 => IF_UNKNOWN,
        total => total,
    };
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    group_limit(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo"))
        .map_or(machine, |limit| limit.min(machine))
}

/// The lowest limit on the process's group and on those above it, in either version of cgroups.
/// Slurm sets it on the job, some levels above the task's own group.
fn group_limit(groups: &str, mounts: &str) -> Option<u64> {
    let files = mounts.lines().filter_map(|mount| limit_files(groups, mount)).flatten();
    files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

/// The files beneath one mount that may limit the process, if it is a mount of memory groups.
fn limit_files(groups: &str, mount: &str) -> Option<Vec<PathBuf>> {
    let (place, source) = mount.split_once(" - ")?;
    let (controller, name) = match source.split(' ').collect::<Vec<_>>()[..] {
        ["cgroup2", ..] => ("", "memory.max"),
        ["cgroup", _, options] if lists(options, "memory") => ("memory", "memory.limit_in_bytes"),
        _ => return None,
    };
    let group = groups.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        lists(controllers, controller).then_some(Path::new(group))
    })?;
    let [_, _, _, root, point, ..] = place.split(' ').collect::<Vec<_>>()[..] else { return None };
    // A container is often shown only its own group, as the root of the mount.
    let beneath = group.strip_prefix(root).unwrap_or(Path::new(""));
    Some(beneath.ancestors().map(|group| Path::new(point).join(group).join(name)).collect())
}

fn lists(names: &str, wanted: &str) -> bool {
    names.split(',').any(|name| name == wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limit found for `groups`, with `root` mounted from `source` and these files in it.
    fn limit(groups: &str, root: &str, source: &str, files: &[(&str, &str)]) -> Option<u64> {
        let point = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = point.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        let mounts = format!(
            "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 22 0:26 {root} {} rw shared:4 - {source}\n",
            point.path().display()
        );
        group_limit(groups, &mounts)
    }

    #[test]
    fn the_lowest_limit_from_the_own_group_upwards_counts_and_no_other_groups() {
        let files = [
            ("slurm/memory.max", "9000"),
            ("slurm/job_7/memory.max", "2000"),
            ("slurm/job_7/task_0/memory.max", "max"),
            ("slurm/job_8/memory.max", "1"),
        ];
        let found = |groups| limit(groups, "/", "cgroup2 cgroup2 rw", &files);
        assert_eq!(found("0::/slurm/job_7/task_0\n"), Some(2000));
        assert_eq!(found("0::/user.slice\n"), None);
    }

    #[test]
    fn the_first_version_is_read_in_a_job_and_in_a_container() {
        let source = "cgroup cgroup rw,memory";
        let files = [("memory.limit_in_bytes", "5000"), ("job/memory.limit_in_bytes", "3000")];
        assert_eq!(limit("5:cpu:/\n4:memory:/job/step\n0::/\n", "/", source, &files), Some(3000));
        assert_eq!(limit("4:memory:/docker/a1\n", "/docker/a1", source, &files), Some(5000));
    }
}
