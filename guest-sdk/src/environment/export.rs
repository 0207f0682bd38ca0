//! A [`Batch`] as the resource in `wit/1.1.0/environments.wit`.

use std::cell::RefCell;

use self::bindings::exports::alongside::guest::environments as wit;
use super::space::Field;
use super::{Autoreset, Batch, Environment, Settings, Space, Value};
use crate::{DType, Element, snapshot};

/// Makes the crate a component with a batch of this [`Environment`](crate::environment::Environment).
/// Natively it only checks the type.
#[macro_export]
macro_rules! export_environment {
    ($environment:ty) => {
        const _: () = {
            type Exported = $crate::__private::environment::Exported<$environment>;
            const _: usize = ::std::mem::size_of::<Exported>();

            #[cfg(target_arch = "wasm32")]
            $crate::__private::environment::bindings::export!(
                Exported with_types_in $crate::__private::environment::bindings
            );

            #[cfg(target_arch = "wasm32")]
            #[unsafe(link_section = "alongside:docs")]
            static DOCS: [u8; $crate::__private::environment::DOCS.len()] =
                *$crate::__private::environment::DOCS.first_chunk().unwrap();
        };
    };
}

/// What `alongside inspect` shows.
pub const DOCS: &[u8] = br#"{"item": "", "docs": "Environments for `alongside.gym.VectorEnv`."}
{"item": "batch", "docs": "This device's share of the environments. See wit/environments.wit."}
"#;

#[allow(missing_debug_implementations, missing_docs, unreachable_pub)]
#[allow(clippy::all, clippy::pedantic, clippy::undocumented_unsafe_blocks)]
pub mod bindings {
    wit_bindgen::generate!({ path: "wit/1.1.0", world: "environment", pub_export_macro: true });
}

/// wit-bindgen's methods all take `&self`. A component is never re-entered, so the cell is free.
#[derive(Debug)]
pub struct Exported<E: Environment>(RefCell<Batch<E>>);

impl<E: Environment> wit::Guest for Exported<E> {
    type Batch = Self;
}

impl<E: Environment> wit::GuestBatch for Exported<E> {
    fn new(count: u32, mode: wit::Autoreset, parameters: wit::Settings) -> Result<Self, String> {
        let autoreset = match mode {
            wit::Autoreset::NextStep => Autoreset::NextStep,
            wit::Autoreset::SameStep => Autoreset::SameStep,
            wit::Autoreset::Disabled => Autoreset::Disabled,
        };
        Batch::new(count, autoreset, Settings::from_iter(parameters)).map(|it| Self(it.into()))
    }

    fn describe(&self) -> wit::Description {
        let plan = &self.0.borrow().plan;
        wit::Description {
            count: plan.count,
            autoreset: match plan.autoreset {
                Autoreset::NextStep => wit::Autoreset::NextStep,
                Autoreset::SameStep => wit::Autoreset::SameStep,
                Autoreset::Disabled => wit::Autoreset::Disabled,
            },
            action_space: lower::<E::Action>(plan.prototype.action_space()),
            observation_space: lower::<E::Observation>(plan.prototype.observation_space()),
        }
    }

    fn reset(&self, seeds: Vec<(u32, Option<u64>)>, options: wit::Settings) -> Result<(), String> {
        self.0.borrow_mut().reset(&seeds, Settings::from_iter(options))
    }

    fn step(&self, actions: Vec<u8>) -> Result<Vec<u8>, String> {
        self.0.borrow_mut().step(&actions)
    }

    fn observe(&self) -> Vec<u8> {
        self.0.borrow().observe()
    }

    fn fields(&self) -> wit::Layout {
        let batch = self.0.borrow();
        let lower_all = |fields: Vec<Field>| fields.into_iter().map(lower_field).collect();
        wit::Layout {
            action: lower_all(batch.plan.prototype.action_space().fields),
            observation: lower_all(batch.plan.prototype.observation_space().fields),
            info: lower_all(batch.model_info().fields()),
        }
    }

    fn configure(&self, name: String, values: Vec<String>) -> Result<(), String> {
        self.0.borrow_mut().configure(&name, values)
    }

    fn attributes(&self) -> Result<Vec<u8>, String> {
        self.0.borrow().attributes()
    }

    fn alongside_save(&self) -> Result<Vec<u8>, String> {
        snapshot::save(&*self.0.borrow())
    }

    fn alongside_restore(state: Vec<u8>) -> Result<wit::Batch, String> {
        snapshot::restore(state).map(Self::handle)
    }

    fn alongside_reshard(states: Vec<Vec<u8>>) -> Result<wit::Batch, String> {
        snapshot::reshard(states).map(Self::handle)
    }
}

impl<E: Environment> Exported<E> {
    fn handle(batch: Batch<E>) -> wit::Batch {
        wit::Batch::new(Self(batch.into()))
    }
}

fn lower_field(Field { path, dtype, space }: Field) -> wit::Field {
    wit::Field {
        path: path.into_iter().map(String::from).collect(),
        space: lower_space(space, dtype),
    }
}

fn lower<V: Value>(space: Space) -> wit::Space {
    lower_space(space, V::Element::DTYPE)
}

fn lower_space(space: Space, dtype: DType) -> wit::Space {
    let narrow = |length| u32::try_from(length).expect("a guest's `usize` has 32 bits");
    let shape = space.shape.into_iter().map(narrow).collect();
    let (low, high) = space.bounds.into_iter().unzip();
    wit::Space { dtype: dtype.to_string(), shape, low, high }
}
