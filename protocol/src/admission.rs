//! The messages with which a host admits a controller.

use std::time::Duration;

use crate::{Fault, Gpu, Limits, Token};

/// What a controller asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Hello {
    /// Its token, if it has one.
    pub token: Option<Token>,
    /// A lease to have if it is longer than the host's own.
    pub lease: Option<Duration>,
}

/// What a host tells a controller that it admits. To any other it sends a [`Fault`].
#[derive(Clone, Debug, PartialEq)]
pub struct Welcome {
    /// Tells this host's process from every other, whatever address it was reached by.
    pub host: u128,
    /// Each of its devices, with the GPU that it is beside.
    pub devices: Vec<Option<Gpu>>,
    /// What it will hold.
    pub limits: Limits,
    /// The lease that both sides now keep.
    pub lease: Duration,
}

/// A host's answer to a [`Hello`].
pub type Admission = Result<Welcome, Fault>;
