//! From each device's own tensor to the contents of XLA's buffers, where no array joins them.

use alongside::{Bytes, Error, Region, Result, Shape, Tensor, Value};

use crate::malformed;
use crate::objects::View;
use crate::site::{BufferSpec, Partitioning};

/// The bytes for `count` buffers: one for each device, or one for the whole array. `each` has the
/// tensors of this process's devices. `refuse` words what is wrong with them.
pub(crate) fn lay_out(
    buffer: &BufferSpec,
    view: &View,
    each: &[&Value],
    count: usize,
    refuse: impl Fn(&str) -> Error,
) -> Result<Vec<Bytes>> {
    let spec = buffer.spec(&view.devices)?;
    let sharding = spec.as_ref().and_then(|spec| spec.sharding());
    let leading = usize::from(buffer.partitioning == Partitioning::Each);
    let unsplit = Shape::new(buffer.shape.iter().skip(leading).copied())?;
    let devices = view.devices.iter().filter(|device| view.cluster.can_address(**device));

    let mut parts = Vec::new();
    let mut distinct: Vec<(Region, Tensor)> = Vec::new();
    for (&device, value) in devices.zip(each) {
        let Value::Array(array) = value else { return Err(malformed("results")) };
        let region = sharding.map(|sharding| sharding.region(&buffer.shape, device)).transpose()?;
        let wanted = region.as_ref().map_or_else(|| unsplit.clone(), Region::shape);
        let (dtype, shape) = (array.dtype(), array.shape());
        let is_stacked = region.is_some() && shape.is_empty() && *wanted == [1];
        if dtype != buffer.dtype || (*shape != wanted && !is_stacked) {
            let spec = format!("{}{wanted}", buffer.dtype);
            return Err(refuse(&format!(
                "has {dtype}{shape} on device {device} where its spec says {spec}"
            )));
        }
        let tensor = array.read()?.reshape(wanted)?;
        parts.push(tensor.bytes().clone());
        let Some(region) = region else { continue };
        match distinct.iter().find(|(known, _)| *known == region) {
            None => distinct.push((region, tensor)),
            Some((_, replica)) if *replica == tensor => {}
            Some(_) => {
                return Err(refuse(&format!(
                    "has a replica on device {device} that differs from the first"
                )));
            }
        }
    }
    if parts.len() == count {
        return Ok(parts);
    }
    Ok(vec![Tensor::assemble(buffer.dtype, &buffer.shape, &distinct)?.bytes().clone()])
}
