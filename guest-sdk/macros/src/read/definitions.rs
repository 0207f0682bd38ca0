//! Reads the structs and enums that signatures mention.

use syn::{Error, Fields, FieldsNamed, Ident, ItemEnum, ItemStruct, Result, Variant};

use super::context::Context;
use super::{Reader, attributes, refusals};
use crate::model::{Body, Case, Definition, Field, Payload, Ty};
use crate::name::Name;

impl Reader<'_> {
    pub(super) fn defined(&self, ident: &Ident) -> Option<Ty> {
        let mut names = self.definitions.iter().map(|definition| &definition.name);
        names.find(|name| name.rust() == ident).cloned().map(Ty::Defined)
    }

    pub(super) fn record(&mut self, item: &ItemStruct) -> Result<Ty> {
        attributes::refuse_cfg(&item.attrs)?;
        refusals::generics(&item.generics, "a record")?;
        let name = Name::of_type(&item.ident)?;
        let fields = match &item.fields {
            Fields::Named(fields) if !fields.named.is_empty() => {
                self.fields(fields, &item.ident)?
            }
            _ => {
                let message = "a struct in a signature needs at least one field, and named \
                               fields: write `struct Name { field: Type }`";
                return Err(Error::new(item.ident.span(), message));
            }
        };
        Ok(self.define(name, attributes::docs(&item.attrs), Body::Record(fields)))
    }

    pub(super) fn enumeration(&mut self, item: &ItemEnum) -> Result<Ty> {
        attributes::refuse_cfg(&item.attrs)?;
        refusals::generics(&item.generics, "an enum")?;
        if item.variants.is_empty() {
            let message = "an enum in a signature needs at least one variant";
            return Err(Error::new(item.ident.span(), message));
        }
        let name = Name::of_type(&item.ident)?;
        let cases = item.variants.iter().map(|variant| self.case(variant, &name));
        let body = Body::Cases(cases.collect::<Result<_>>()?);
        Ok(self.define(name, attributes::docs(&item.attrs), body))
    }

    fn define(&mut self, name: Name, docs: String, body: Body) -> Ty {
        self.definitions.push(Definition { name: name.clone(), docs, body });
        Ty::Defined(name)
    }

    fn case(&mut self, variant: &Variant, owner: &Name) -> Result<Case> {
        attributes::refuse_cfg(&variant.attrs)?;
        let name = Name::new(&variant.ident)?;
        let payload = match &variant.fields {
            fields if fields.is_empty() => Payload::None,
            Fields::Named(fields) => {
                Payload::Named(owner.of_payload(&name), self.fields(fields, owner.rust())?)
            }
            fields => {
                let types = fields.iter().map(|field| self.field_type(field, owner.rust()));
                Payload::Unnamed(types.collect::<Result<_>>()?)
            }
        };
        Ok(Case { name, docs: attributes::docs(&variant.attrs), payload })
    }

    fn fields(&mut self, fields: &FieldsNamed, owner: &Ident) -> Result<Vec<Field>> {
        let named = fields.named.iter().filter_map(|field| Some((field.ident.as_ref()?, field)));
        named
            .map(|(ident, field)| {
                Ok(Field {
                    name: Name::new(ident)?,
                    docs: attributes::docs(&field.attrs),
                    ty: self.field_type(field, owner)?,
                })
            })
            .collect()
    }

    fn field_type(&mut self, field: &syn::Field, owner: &Ident) -> Result<Ty> {
        attributes::refuse_cfg(&field.attrs)?;
        self.ty(&field.ty, Context::field(owner))
    }
}
