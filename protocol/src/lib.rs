//! Signatures, values and messages between Alongside's controller and its hosts.
