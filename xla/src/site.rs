//! What is fixed about a call when its program is compiled.

use std::hash::{DefaultHasher, Hash, Hasher};

use alongside::bindings::Choice;
use alongside::wit::Type;
use alongside::{DType, DeviceList, Mesh, PartitionSpec, Result, Shape, Sharding, Spec};
use alongside_protocol::sync::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::invalid;
use crate::objects::View;

/// A site is small, and there is no telling when the last program that names it has gone.
static SITES: RwLock<FxHashMap<i64, &'static Site>> =
    RwLock::new(FxHashMap::with_hasher(FxBuildHasher));

/// A call in a compiled program. It names no object and no device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// The class's [fingerprint](crate::class_fingerprint).
    pub class: u64,
    /// The class's name, for errors.
    pub class_name: String,
    /// The method's position in its class, not counting static ones.
    pub method: usize,
    /// The length of the list of devices that the call runs on, or `None` for a single device.
    pub devices: Option<usize>,
    /// Which of XLA's devices run the custom call.
    pub participants: Participants,
    /// One for each number, list of numbers and tensor in the arguments, in order.
    pub operands: Vec<BufferSpec>,
    /// The same for the result.
    pub results: Vec<BufferSpec>,
    /// All else about the arguments: their lists' lengths, their cases and their strings, in order.
    pub argument_choices: Vec<Choice>,
    /// The length or the keys that each of the result's other lists must have.
    pub result_choices: Vec<Choice>,
    /// Whether the call is inside `shard_map`, where no array is a part of a larger one.
    pub mapped: bool,
}

/// Whether a value of this type is one operand or result: a number, a list of them, or a tensor.
pub fn is_array(ty: &Type) -> bool {
    let is_scalar = |ty: &Type| *ty == Type::Bool || ty.dtype().is_some();
    match ty {
        Type::Tensor => true,
        Type::List(item) => is_scalar(item),
        _ => is_scalar(ty),
    }
}

/// Which of XLA's devices run a custom call. Together they make one call on the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Participants {
    /// One, which has every array whole.
    Alone,
    /// This many, each of which has every array whole.
    Copies(usize),
    /// One beside each of the call's devices, which has that device's part of every array.
    Beside,
    /// The same, in several processes. Those of each come together to make its part of the call.
    Spanning,
}

/// An operand or a result, as a whole.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BufferSpec {
    /// The type of its elements in XLA's buffer, which for numbers may differ from the method's.
    pub dtype: DType,
    /// The length of each axis.
    pub shape: Shape,
    /// Which part is which device's.
    pub partitioning: Partitioning,
}

/// How an array is spread over a call's devices.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Partitioning {
    /// It is one value for all.
    Whole,
    /// It is a value for each, stacked along a new first axis.
    Each,
    /// It is split along its first axis.
    Rows,
    /// It is split over a mesh of the devices, in their order, with these axes.
    Mesh(Vec<(String, usize)>, PartitionSpec),
}

impl Site {
    /// Gives the key that a custom call names this site by.
    ///
    /// It depends on the contents alone, so a program's text is the same in every process and can
    /// be cached.
    pub fn register(self) -> i64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        let mut key = hasher.finish().cast_signed();
        let mut sites = SITES.write();
        while sites.get(&key).is_some_and(|other| **other != self) {
            key = key.wrapping_add(1);
        }
        sites.entry(key).or_insert_with(|| Box::leak(Box::new(self)));
        key
    }

    pub(crate) fn find(key: i64) -> Result<&'static Self> {
        let site = SITES.read().get(&key).copied();
        site.ok_or_else(|| invalid("the program must be traced in the process that runs it"))
    }

    /// Fails unless the program can call this object.
    pub(crate) fn check_object(&self, view: &View) -> Result<()> {
        if view.class != self.class {
            let (given, wanted) = (&view.object.class().signature().name, &self.class_name);
            let other = if given == wanted { " with other methods" } else { "" };
            return Err(invalid(format!(
                "the function belongs to the class `{wanted}`, but the handle to `{given}`{other}"
            )));
        }
        let devices = Some(view.devices.len()).filter(|_| !view.bare);
        if devices != self.devices {
            let [wanted, given] = [self.devices, devices].map(|devices| match devices {
                Some(count) => format!("a list of {count}"),
                None => "a single one".into(),
            });
            return Err(invalid(format!(
                "the function and the handle differ in their devices: {wanted} and {given}"
            )));
        }
        if view.part.is_some() != (self.participants == Participants::Spanning) {
            return Err(invalid(
                "the function and the handle differ in their devices: only one spans processes",
            ));
        }
        Ok(())
    }
}

impl BufferSpec {
    /// The array on these devices, unless it is not split over them.
    pub(crate) fn spec(&self, devices: &DeviceList) -> Result<Option<Spec>> {
        let sharding = match &self.partitioning {
            Partitioning::Whole | Partitioning::Each => return Ok(None),
            Partitioning::Rows => Sharding::split(devices.clone()),
            Partitioning::Mesh(axes, spec) => {
                Sharding::named(Mesh::new(devices, axes.iter().cloned())?, spec.clone())?
            }
        };
        Ok(Some(Spec::new(self.dtype, self.shape.clone()).with_sharding(sharding)?))
    }
}
