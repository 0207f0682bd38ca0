//! A line of JSON for each call. docs/reference/cli.md has the form of each type.

use alongside::{Device, Error, Mesh, Progress, Value};
use serde_json::{Value as Json, json};

use super::invocation::name_in;
use super::outputs::Saved;
use crate::console::json_line;

pub(super) fn success(call: &str, result: &Value, saved: &Saved) -> String {
    json_line(&json!({"call": name_in(call), "result": value(result, saved)}))
}

pub(super) fn failure(call: &str, error: &anyhow::Error) -> String {
    let known = error.downcast_ref::<Error>();
    let mut details = json!({
        "kind": known.map_or("io", |it| it.kind().as_str()),
        "device": known.and_then(Error::device).map(|it| it.id()),
        "message": format!("{error:#}"),
    });
    if let Some(Ok(refusal)) = known.and_then(Error::guest_value) {
        details["value"] = value(&refusal, &Saved::default());
    }
    if let Some(devices) = known.map(Error::progress).filter(|it| !it.is_empty()) {
        details["progress"] = devices.iter().map(progress).collect();
    }
    json_line(&json!({"call": name_in(call), "error": details}))
}

fn progress((device, progress): &(Device, Progress)) -> Json {
    json!({"device": device.id(), "state": progress.to_string().replace(' ', "-")})
}

fn value(it: &Value, saved: &Saved) -> Json {
    let inner = |it| value(it, saved);
    match it {
        Value::Bool(it) => json!(it),
        Value::Int(it) => json!(it),
        // By way of its text, or 0.1 would print as the f64 that is equal to it, with 17 digits.
        Value::F32(it) => float(it.to_string().parse().unwrap_or(f64::from(*it))),
        Value::F64(it) => float(*it),
        Value::Char(it) => json!(it),
        Value::String(it) => json!(it),
        Value::Bytes(it) => json!(it[..]),
        Value::List(items) | Value::Tuple(items) => items.iter().map(inner).collect(),
        Value::Record(fields) => {
            fields.iter().map(|(name, it)| (name.clone(), inner(it))).collect()
        }
        Value::Case(name, payload) if **payload == Value::Unit => json!(name),
        Value::Case(name, payload) => json!({name: inner(payload)}),
        // Unwrapped, `some(none)` could not be told from `none`.
        Value::Option(Some(it)) if matches!(**it, Value::Option(_)) => json!({"some": inner(it)}),
        Value::Option(Some(it)) => inner(it),
        Value::Tensor(it) => json!({"dtype": it.dtype().name(), "shape": it.shape()[..]}),
        Value::Array(it) => {
            let mut array = json!({"dtype": it.dtype().name(), "shape": it.shape()[..]});
            if let Some(file) = saved.file_of(it) {
                array["file"] = json!(file.to_string_lossy());
            }
            array
        }
        Value::Mesh(it) => mesh(it),
        Value::Sharding(it) => json!({
            "devices": ids(it.devices()),
            "mesh": it.mesh().map(mesh),
            "spec": it.spec().map(|spec| spec.dims()),
        }),
        _ => Json::Null,
    }
}

/// JSON has no number for these three, so they are strings that Python and JavaScript can parse.
fn float(it: f64) -> Json {
    match it {
        f64::INFINITY => json!("Infinity"),
        f64::NEG_INFINITY => json!("-Infinity"),
        _ if it.is_nan() => json!("NaN"),
        _ => json!(it),
    }
}

fn mesh(mesh: &Mesh) -> Json {
    let axes = mesh.axes().iter().map(|axis| json!({"name": axis.name(), "size": axis.size()}));
    json!({"devices": ids(mesh.devices()), "axes": axes.collect::<Json>()})
}

fn ids(devices: &[Device]) -> Json {
    devices.iter().map(|device| device.id()).collect()
}
