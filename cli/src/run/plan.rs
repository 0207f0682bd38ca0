//! Everything that can be checked before any guest code runs.

mod advice;

use alongside::wit::Role;
use alongside::{Callable, Cluster, Component, Object, Result, Value};

use super::inputs::{Input, Inputs};
use super::invocation::Invocation;
use super::{Run, arguments, outputs};

pub(super) struct Plan {
    pub(super) cluster: Cluster,
    pub(super) object: Option<Object>,
    /// One for each `--call`.
    pub(super) steps: Vec<anyhow::Result<Step>>,
}

/// A call that is ready to be made.
pub(super) struct Step {
    pub(super) callable: Callable,
    pub(super) arguments: Value,
    /// The files that no earlier call has named.
    pub(super) inputs: Vec<Input>,
}

impl Plan {
    pub(super) fn new(run: &Run) -> anyhow::Result<Self> {
        let cluster = run.target.open()?;
        let loaded = crate::progress::during("Compiling", || cluster.load(&run.component));
        let component = loaded?.with_options(run.sandbox.options()?);
        let mut inputs = Inputs::new(&cluster);
        let created = run.new.as_deref().map(|it| create(&component, it, &mut inputs));
        let object = created.or_else(|| run.snapshots.restore(&component)).transpose()?;
        let object = object.map(|object| object.on(cluster.devices()));
        if let Some(object) = &object {
            run.snapshots.check_save(object)?;
        }
        let step = |text: &String| {
            let call = Invocation::parse(text)?;
            let callable = find(&component, object.as_ref(), call.name())?.on(cluster.devices());
            let arguments = arguments::read(&call, callable.signature(), &mut inputs)?;
            Ok(Step { callable, arguments, inputs: inputs.take_new() })
        };
        let steps: Vec<anyhow::Result<_>> = run.calls.iter().map(step).collect();
        if let Some(folder) = &run.out
            && (run.keep_going || steps.iter().all(Result::is_ok))
        {
            outputs::make_folder(folder)?;
        }
        Ok(Self { cluster, object, steps })
    }
}

fn create(component: &Component, text: &str, inputs: &mut Inputs) -> Result<Object> {
    let call = Invocation::parse(text)?;
    let class = component.class(call.name())?;
    let arguments = match &class.signature().constructor {
        Some(constructor) => arguments::read(&call, constructor, inputs)?,
        // `create` says that there is none.
        None => Value::Unit,
    };
    class.create(arguments)
}

/// A method of the object, or else a function or static method.
fn find(component: &Component, object: Option<&Object>, name: &str) -> Result<Callable> {
    let Some((object, method)) =
        object.and_then(|it| Some((it, method_name(component, it, name)?)))
    else {
        return component
            .function(name)
            .map_err(|error| advice::use_new(component.exports(), name).unwrap_or(error));
    };
    match object.method(method) {
        Ok(it) if it.signature().role == Role::Static => object.class().function(method),
        Ok(it) => Ok(it),
        Err(error) => component.function(name).map_err(|as_function| {
            if advice::is_nearer_a_function(component.exports(), object.class().signature(), name) {
                as_function
            } else {
                error
            }
        }),
    }
}

/// `name` without its class, unless it is qualified by anything but the class of `object`.
fn method_name<'a>(component: &Component, object: &Object, name: &'a str) -> Option<&'a str> {
    // A version in an interface's name has dots too.
    match name.rsplit_once('.').filter(|(_, method)| !method.contains('#')) {
        Some((class, method)) => (component.class(class).ok()?.signature()
            == object.class().signature())
        .then_some(method),
        None => (!name.contains('#')).then_some(name),
    }
}
