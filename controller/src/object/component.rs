//! A component, and finding what it exports.

use std::fmt;
use std::sync::Arc;

use alongside_protocol::{Exports, Role, Signature};

use super::ObjectState;
use super::loading::{ComponentState, LoadedComponent};
use crate::{Callable, Class, Error, Options, Result, names};

/// A component that the cluster's hosts have compiled.
///
/// Names may be written as in WIT or as in Rust: `running-stats`, `RunningStats` and
/// `running_stats` are the same. Where two interfaces export the same name, write `INTERFACE#NAME`,
/// with the interface as `flat`, `acme:shapes/flat` or `acme:shapes/flat@1.0.0`.
#[derive(Clone)]
pub struct Component {
    pub(super) shared: Arc<ComponentState>,
    pub(crate) options: Options,
}

impl Component {
    /// Its classes and functions, with their signatures and docs.
    pub fn exports(&self) -> &Exports {
        &self.shared.loaded.exports
    }

    /// The same component, whose classes and functions get these options.
    pub fn with_options(&self, options: Options) -> Self {
        Self { shared: self.shared.clone(), options }
    }

    /// One of its classes.
    pub fn class(&self, name: &str) -> Result<Class> {
        let classes = &self.exports().classes;
        let found = names::resolve(
            "class",
            classes,
            |class| (class.interface.as_deref(), &class.name),
            name,
        )
        .map_err(|error| self.point_to_function(name, error))?;
        Ok(Class::new(self.clone(), found.clone()))
    }

    /// One of its functions, or a static method as `CLASS.METHOD`.
    ///
    /// Functions with equal options share one instance on each device. It lives as long as any
    /// handle to the component, and is replaced after a failure.
    pub fn function(&self, name: &str) -> Result<Callable> {
        let unqualified = name.rsplit('#').next().unwrap_or(name);
        if let Some((_, method)) = unqualified.rsplit_once('.') {
            return self.class(&name[..name.len() - method.len() - 1])?.function(method);
        }
        let functions = &self.exports().functions;
        let found = names::resolve(
            "function",
            functions,
            |function| (function.interface.as_deref(), &function.name),
            name,
        );
        self.callable(found.map_err(|error| self.point_to_class(name, error))?)
    }

    pub(crate) fn loaded(&self) -> &Arc<LoadedComponent> {
        &self.shared.loaded
    }

    /// A function or static method, on the instances that such calls share.
    pub(crate) fn callable(&self, signature: &Arc<Signature>) -> Result<Callable> {
        let options = self.options.checked()?;
        self.loaded().cluster.hosts.check_process()?;
        let create = |options| ObjectState::new(self.loaded(), None, options);
        let object = self.shared.functions.lock().get_or_create(options, create);
        Ok(Callable::new(self.clone(), object, signature.clone(), None))
    }

    fn point_to_class(&self, name: &str, error: Error) -> Error {
        let methods = self.exports().classes.iter().flat_map(|class| &class.methods);
        match names::find(methods, |method| &method.name, name) {
            Some(method) if method.role == Role::Static => {
                error.help(format!("did you mean `{}`?", method.path()))
            }
            Some(method) => {
                error.help(format!("`{}` is a method: create an object first", method.path()))
            }
            None => match names::find(self.exports().classes.iter(), |class| &class.name, name) {
                Some(class) => {
                    error.help(format!("`{}` is a class: create an object of it", class.name))
                }
                None => error,
            },
        }
    }

    fn point_to_function(&self, name: &str, error: Error) -> Error {
        match names::find(self.exports().functions.iter(), |function| &function.name, name) {
            Some(function) => {
                error.help(format!("`{}` is a function, which needs no object", function.name))
            }
            None => error,
        }
    }
}

impl fmt::Debug for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Exports { classes, functions, .. } = self.exports();
        f.debug_struct("Component")
            .field("classes", &classes.iter().map(|class| &class.name).collect::<Vec<_>>())
            .field(
                "functions",
                &functions.iter().map(|function| &function.name).collect::<Vec<_>>(),
            )
            .finish_non_exhaustive()
    }
}
