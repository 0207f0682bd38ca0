//! Hosts that are served in this process, and peers that do not behave.

#![allow(clippy::unwrap_used, reason = "a helper's panic fails its test")]

mod abuse;
mod admitted;
mod bounds;
mod gpus;
mod holdups;
mod messages;
mod peer;
mod reconnecting;
mod refusals;
mod served;
mod strangers;
mod tls;
mod transfers;
mod versions;
