//! An environment's parameters, and a reset's options.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::str::FromStr;

/// Values by name, which are text until they are read as some type.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    given: Vec<(String, String)>,
    asked: BTreeSet<&'static str>,
    /// The latest name that was read as one value, and has a list of such values.
    listed: Option<&'static str>,
}

impl Settings {
    /// Sets `target` to the value of this name, if there is one.
    ///
    /// # Errors
    ///
    /// If the value is not a `T`.
    pub fn update<T: FromStr<Err: Display>>(
        &mut self,
        name: &'static str,
        target: &mut T,
    ) -> Result<(), String> {
        if let Some(value) = self.get(name)? {
            *target = value;
        }
        Ok(())
    }

    /// The value of this name, if there is one.
    ///
    /// # Errors
    ///
    /// If it is not a `T`.
    pub fn get<T: FromStr<Err: Display>>(
        &mut self,
        name: &'static str,
    ) -> Result<Option<T>, String> {
        let value = self.text(name).map(|text| parse(name, text)).transpose();
        let is_list = |text: &str| text.split(',').all(|item| item.parse::<T>().is_ok());
        if value.is_err() && self.text(name).is_some_and(is_list) {
            self.listed = Some(name);
        }
        value
    }

    /// The list of this name, if there is one.
    ///
    /// # Errors
    ///
    /// If an item is not a `T`.
    pub fn list<T: FromStr<Err: Display>>(
        &mut self,
        name: &'static str,
    ) -> Result<Option<Vec<T>>, String> {
        let items = |text: &str| text.split_terminator(',').map(|it| parse(name, it)).collect();
        self.text(name).map(items).transpose()
    }

    /// Refuses a name that was never asked for, which is most likely misspelt.
    pub(super) fn finish(&self, noun: &str) -> Result<(), String> {
        let is_unknown = |(name, _): &&(String, _)| !self.asked.contains(name.as_str());
        let Some((name, _)) = self.given.iter().find(is_unknown) else { return Ok(()) };
        let known: Vec<_> = self.asked.iter().copied().collect();
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        Err(format!("the environment has no {noun} `{name}`; it has {known}"))
    }

    pub(super) fn listed(&self) -> Option<&str> {
        self.listed
    }

    pub(super) fn into_pairs(self) -> impl Iterator<Item = (String, String)> {
        self.given.into_iter()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.given.is_empty()
    }

    fn text(&mut self, name: &'static str) -> Option<&str> {
        self.asked.insert(name);
        self.given.iter().find(|(given, _)| given == name).map(|(_, text)| text.as_str())
    }
}

/// Makes settings for a unit test: `Settings::from_iter([("gravity", "1.6")])`.
impl<Name: Into<String>, Text: Into<String>> FromIterator<(Name, Text)> for Settings {
    fn from_iter<I: IntoIterator<Item = (Name, Text)>>(pairs: I) -> Self {
        let given = pairs.into_iter().map(|(name, text)| (name.into(), text.into())).collect();
        Self { given, ..Self::default() }
    }
}

fn parse<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T, String> {
    text.parse().map_err(|error| format!("`{name}` cannot be {text:?}: {error}"))
}
