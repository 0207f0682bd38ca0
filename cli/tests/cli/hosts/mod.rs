//! Hosts in processes of their own, with the library or `alongside run` as the controller.

mod access;
mod background;
mod controllers;
mod leases;
mod listening;
mod losses;
mod monitoring;
#[cfg(target_os = "linux")]
mod partitions;
mod rig;
#[cfg(target_os = "linux")]
mod sharing;
mod shutdown;
mod snapshots;
mod spanning;
mod trace;
