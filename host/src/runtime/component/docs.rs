//! Doc comments, from the `alongside:docs` sections that docs/reference/components.md describes.

use std::collections::HashMap;

use alongside_protocol::printable;
use serde::Deserialize;
use wasmparser::{Parser, Payload};

const SECTION: &str = "alongside:docs";
const MAX_LINES: usize = 200;
const MAX_LINE_CHARS: usize = 1000;

/// Text by interface, where one was named, and item.
pub(super) struct Docs(HashMap<(Option<String>, String), String>);

#[derive(Deserialize)]
struct Line {
    item: String,
    docs: String,
    interface: Option<String>,
}

impl Docs {
    pub(super) fn read(component: &[u8]) -> Self {
        let payloads = Parser::new(0).parse_all(component).map_while(Result::ok);
        let sections = payloads.filter_map(|payload| match payload {
            Payload::CustomSection(section) if section.name() == SECTION => Some(section.data()),
            _ => None,
        });
        let lines = sections.flat_map(|section| section.split(|byte| *byte == b'\n'));
        let entry = |Line { item, docs, interface }| {
            let lines = docs.lines().take(MAX_LINES).map(|line| printable(line, MAX_LINE_CHARS));
            let interface = interface.as_deref().map(|name| unversioned(name).to_owned());
            ((interface, item), lines.collect::<Vec<_>>().join("\n"))
        };
        Self(lines.filter_map(|line| serde_json::from_slice(line).ok()).map(entry).collect())
    }

    /// An item's docs, or nothing.
    pub(super) fn of(&self, interface: Option<&str>, item: &str) -> String {
        let find = |interface: Option<&str>| self.0.get(&(interface.map(Into::into), item.into()));
        find(interface.map(unversioned)).or_else(|| find(None)).cloned().unwrap_or_default()
    }
}

fn unversioned(interface: &str) -> &str {
    interface.split_once('@').map_or(interface, |(name, _)| name)
}
