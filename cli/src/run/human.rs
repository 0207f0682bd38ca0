//! Results, for people.

use alongside::wit::Type;
use alongside::{DeviceList, Value};

use super::inputs::Input;
use super::outputs::Saved;
use super::plan::Step;
use super::{outputs, table, wave};
use crate::console::escape;

/// A result that would make a longer line gets a line for each device.
const LINE_CHARS: usize = 80;

pub(super) struct Human {
    devices: DeviceList,
    writer: wave::Writer,
    rounded: bool,
    unsaved: bool,
}

impl Human {
    pub(super) fn new(devices: DeviceList) -> Self {
        Self { devices, writer: wave::Writer::default(), rounded: false, unsaved: false }
    }

    pub(super) fn success(
        &mut self,
        call: &str,
        step: &Step,
        result: &Value,
        saved: &Saved,
    ) -> String {
        let call = escape(call.trim());
        let ty = step.callable.signature().result.success();
        self.unsaved |= ty.holds_tensor()
            && saved.files().next().is_none()
            && !outputs::arrays(result, "").is_empty();

        let whole = match ty {
            Type::Unit => "done".to_owned(),
            _ => self.writer.merged(result, ty),
        };
        let mut lines = match result {
            Value::List(each)
                if !ty.holds_tensor() && *ty != Type::Unit && is_long(&call, &whole) =>
            {
                [vec![call], self.by_device(each, ty)].concat()
            }
            _ => vec![format!("{call} -> {whole}")],
        };
        lines.extend(step.inputs.iter().map(read));
        lines.extend(saved.files().map(|it| format!("  wrote {}", escape(&it.to_string_lossy()))));
        lines.join("\n")
    }

    /// How to get what the results so far have left out.
    pub(super) fn hints(&self) -> impl Iterator<Item = &'static str> {
        let hints = [
            (self.rounded, "note: tables are rounded; --json prints every digit"),
            (self.writer.shortened, "note: long values are cut short; --json prints them whole"),
            (self.unsaved, "note: --out DIR saves arrays as .npy files"),
        ];
        hints.into_iter().filter_map(|(applies, hint)| applies.then_some(hint))
    }

    fn by_device(&mut self, each: &[Value], ty: &Type) -> Vec<String> {
        let table = table::of(each);
        self.rounded |= table.is_some();
        let rows =
            table.unwrap_or_else(|| each.iter().map(|it| self.writer.value(it, ty)).collect());
        let width = self.devices.last().map_or(0, |last| last.to_string().len());
        let line = |(device, row): (&alongside::Device, String)| {
            format!("  device {:>width$}:  {row}", device.id())
        };
        self.devices.iter().zip(rows).map(line).collect()
    }
}

/// Beside a long call, a few short values are still easier to read than a column of them.
fn is_long(call: &str, result: &str) -> bool {
    let length = result.chars().count();
    length > LINE_CHARS / 4 && call.chars().count() + length > LINE_CHARS
}

/// What a file held, and how it was shared out.
fn read(Input { path, spec }: &Input) -> String {
    let (dtype, shape) = (spec.dtype(), spec.shape());
    let mut line = format!("  read {}: {dtype}{shape}", escape(path));
    if let Some(sharding) = spec.sharding().filter(|it| it.shard_count() > 1) {
        let rows = |&device| Some(sharding.region(shape, device).ok()?.ranges().first()?.len());
        let rows: Vec<_> = sharding.devices().iter().filter_map(rows).collect();
        line += &format!(", split into {rows:?} rows");
    }
    line
}
