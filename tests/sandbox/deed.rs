//! What the `unruly` guest can be asked to do. Its source says what each deed is.

#![allow(dead_code, reason = "each program that includes this file asks for only some deeds")]

use serde::Serialize;

#[derive(Clone, Debug, Serialize)]
pub(crate) enum Deed {
    Nothing,
    Spin,
    Sleep,
    Recurse,
    Panic,
    Exit(i32),
    Allocate,
    HoardTensors,
    HoardHandles,
    HoardEmptyTensors,
    HoardFiles(&'static str),
    Flood(u64),
    ReadFile(String),
    WriteFile(String),
    Connect(u16),
    Listen,
    SendUdp(u16),
    ReadEnv(&'static str),
    ReadStdin,
    Nap(u64),
    Fill,
    Poll(u32),
    HoardListings(&'static str),
    List(&'static str),
    OpenFiles((&'static str, u32)),
    Random(u64),
    InsecureRandom(u64),
    NapUntil(u64),
}
