//! The name of a directory in an object store.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::InvalidOptions;

/// A bucket and a prefix in it, such as `s3://corpus/train`. No character of it is an escape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoreUrl {
    /// Whose store it is.
    pub service: StoreService,
    /// The bucket, or Azure's container.
    pub bucket: String,
    /// With no slash at either end. It is empty for the whole bucket.
    pub prefix: String,
}

/// A kind of object store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StoreService {
    /// `s3://`
    S3,
    /// `gs://`
    Google,
    /// `az://`
    Azure,
}

impl StoreService {
    fn scheme(self) -> &'static str {
        match self {
            Self::S3 => "s3",
            Self::Google => "gs",
            Self::Azure => "az",
        }
    }
}

impl StoreUrl {
    /// The text of `path`, if it begins as any URL does, and so is not meant as a local path.
    pub fn text_of(path: &Path) -> Option<&str> {
        let text = path.to_str()?;
        let (scheme, _) = text.split_once("://")?;
        (!scheme.is_empty() && scheme.chars().all(|c| c.is_ascii_alphanumeric())).then_some(text)
    }

    /// Whether `other` is this directory, or one beneath it.
    pub fn contains(&self, other: &Self) -> bool {
        (self.service, &self.bucket) == (other.service, &other.bucket)
            && Path::new(&other.prefix).starts_with(&self.prefix)
    }

    /// Whether every store takes `name` as one step down. Some take a backslash for a slash.
    pub fn is_plain_name(name: &str) -> bool {
        !matches!(name, "" | ".")
            && !name.split('\\').any(|part| part == "..")
            && !name.contains(|c: char| c.is_ascii_control())
    }
}

impl FromStr for StoreUrl {
    type Err = InvalidOptions;

    fn from_str(text: &str) -> Result<Self, InvalidOptions> {
        let invalid = |why| InvalidOptions::StoreUrl { url: text.to_owned(), why };
        let (scheme, rest) = text.split_once("://").unwrap_or_default();
        let service = [StoreService::S3, StoreService::Google, StoreService::Azure]
            .into_iter()
            .find(|service| service.scheme() == scheme)
            .ok_or_else(|| invalid("it must begin with s3://, gs:// or az://"))?;
        let mut names = rest.strip_suffix('/').unwrap_or(rest).split('/');
        let bucket = names.next().unwrap_or_default();
        if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric())
            || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        {
            return Err(invalid("a bucket's name is letters and digits, with any `.`, `_` or `-`"));
        }
        let names: Vec<_> = names.collect();
        if !names.iter().all(|name| Self::is_plain_name(name)) {
            return Err(invalid("its path cannot hold `//`, `.`, `..` or a control character"));
        }
        Ok(Self { service, bucket: bucket.to_owned(), prefix: names.join("/") })
    }
}

impl fmt::Display for StoreUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}/{}", self.service.scheme(), self.bucket, self.prefix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> StoreUrl {
        text.parse().unwrap()
    }

    #[test]
    fn a_url_contains_only_what_lies_beneath_its_whole_names() {
        let train = url("s3://data/train/");
        for inside in ["s3://data/train", "s3://data/train/a b/%2e%2e"] {
            assert!(train.contains(&url(inside)), "{inside}");
            assert!(url("s3://data").contains(&url(inside)), "{inside}");
        }
        for outside in
            ["s3://data/train-secret", "s3://data", "s3://data2/train", "gs://data/train"]
        {
            assert!(!train.contains(&url(outside)), "{outside}");
        }
    }

    #[test]
    fn a_url_that_a_store_could_read_in_another_way_is_refused() {
        for rest in
            ["", "..", "b/a/../c", "b//a", "b//", "b/./a", r"b/..\a", "b/\n", "key@b", "b?x"]
        {
            assert!(format!("s3://{rest}").parse::<StoreUrl>().is_err(), "{rest}");
        }
        assert!("https://b/a".parse::<StoreUrl>().is_err());
    }
}
