//! A class, from which objects are created.

use std::sync::Arc;

use alongside_protocol::{ClassSignature, Role, Signature};
use serde::Serialize;

use super::state::{Constructor, ObjectState};
use crate::value::check_arguments;
use crate::{Callable, Component, Error, Object, Options, Result, names};

/// A resource that a [`Component`] exports.
#[derive(Clone, Debug)]
pub struct Class {
    pub(crate) component: Component,
    signature: Arc<ClassSignature>,
}

impl Class {
    /// What the cluster's hosts allow.
    #[doc(hidden)]
    pub fn limits(&self) -> &alongside_protocol::Limits {
        &self.component.loaded().cluster.hosts.limits
    }

    pub(crate) fn new(component: Component, signature: Arc<ClassSignature>) -> Self {
        Self { component, signature }
    }

    /// Its name, constructor, methods and docs.
    pub fn signature(&self) -> &ClassSignature {
        &self.signature
    }

    /// The same class, whose objects get these options.
    pub fn with_options(&self, options: Options) -> Self {
        Self { component: self.component.with_options(options), signature: self.signature.clone() }
    }

    /// Checks the constructor's arguments and keeps them, arrays too. No device is contacted: the
    /// first call that reaches one constructs the instance there.
    ///
    /// See [`Value`](crate::Value) for how to write `arguments`.
    pub fn create(&self, arguments: impl Serialize) -> Result<Object> {
        let ClassSignature { name, constructor, .. } = &*self.signature;
        let signature = constructor
            .clone()
            .ok_or_else(|| Error::invalid(format!("`{name}` has no constructor")))?;
        let loaded = self.component.loaded();
        loaded.cluster.hosts.check_open()?;
        let options = self.component.options.checked()?;
        let checked = check_arguments(&loaded.cluster, &signature, &arguments);
        let arguments = checked.map_err(|error| error.calling(&signature))?;
        Ok(Object::new(
            self.clone(),
            ObjectState::new(
                loaded,
                Some(Constructor { signature, arguments, restoring: None }),
                options,
            ),
        ))
    }

    /// One of its static methods, which run as the component's [functions](Component::function) do.
    pub fn function(&self, name: &str) -> Result<Callable> {
        let method = self.method(name)?;
        if method.role != Role::Static {
            let error = Error::invalid(format!("`{}` is not a static method", method.path()));
            return Err(error.help("create an object, and call it on that"));
        }
        self.component.callable(method)
    }

    pub(crate) fn method(&self, name: &str) -> Result<&Arc<Signature>> {
        let methods = self.signature.methods.iter();
        names::find(methods.clone(), |method| &method.name, name).ok_or_else(|| {
            names::unknown("method", name, methods.map(|method| method.name.as_str()))
                .in_class(Some(&self.signature.name))
        })
    }
}
