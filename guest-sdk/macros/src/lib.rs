//! The attribute behind alongside-guest.
