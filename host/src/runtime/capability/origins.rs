//! Which origins objects may be given, to send HTTP requests to.

use alongside_protocol::{ErrorKind, Fault, Origin};

/// The allowed origins, or `None` if any is allowed.
pub(crate) struct Origins(Option<Vec<Origin>>);

impl Origins {
    pub(crate) fn new(allowed: Option<&[String]>) -> Result<Self, Fault> {
        Ok(Self(allowed.map(parse).transpose()?))
    }

    pub(super) fn grant(&self, wanted: &[String]) -> Result<Vec<Origin>, Fault> {
        let wanted = parse(wanted)?;
        for origin in &wanted {
            let advice = if !cfg!(feature = "http") {
                "it was built without the feature `http`".to_owned()
            } else if self.0.as_ref().is_some_and(|allowed| !allowed.contains(origin)) {
                format!("start the host with `--allow-http {origin}`")
            } else {
                continue;
            };
            let message = format!("the host does not allow requests to {origin}; {advice}");
            return Err(Fault::new(ErrorKind::Denied, message));
        }
        Ok(wanted)
    }
}

fn parse(origins: &[String]) -> Result<Vec<Origin>, Fault> {
    origins.iter().map(|origin| Ok(origin.parse()?)).collect()
}
