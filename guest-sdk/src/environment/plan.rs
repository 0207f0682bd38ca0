//! What is the same for a batch on every device: its size, and each environment's parameters.

use serde::{Deserialize, Serialize};

use super::{Autoreset, Environment, Settings, Space};

/// The frame counts steps in an `s32`.
const NO_LIMIT: u32 = i32::MAX.unsigned_abs();

/// Each parameter's name, with one value for all environments or one for each.
type Parameters = Vec<(String, Vec<String>)>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Plan<E> {
    pub(super) count: u32,
    pub(super) autoreset: Autoreset,
    /// The first environment as it is before any reset.
    pub(super) prototype: E,
    pub(super) max_episode_steps: u32,
    /// Those two for every environment, if they differ.
    #[serde(default = "Vec::new")]
    pub(super) varied: Vec<(E, u32)>,
    /// The snapshots of release 0.1.0 have none.
    #[serde(default)]
    parameters: Option<Parameters>,
}

impl<E: Environment> Plan<E> {
    pub(super) fn new(count: u32, autoreset: Autoreset, given: Settings) -> Result<Self, String> {
        let parameters = given.into_pairs().map(|(name, text)| (name, vec![text])).collect();
        Self::of(count, autoreset, parameters)
    }

    /// The same plan with other values for one parameter.
    pub(super) fn with(&self, name: &str, values: Vec<String>) -> Result<Self, String> {
        let mut parameters = self.parameters.clone().ok_or(
            "these environments are from a snapshot that does not say what their parameters are",
        )?;
        parameters.retain(|(other, _)| other != name);
        parameters.push((name.to_owned(), values));
        let plan = Self::of(self.count, self.autoreset, parameters)?;
        if spaces(&plan.prototype) != spaces(&self.prototype) {
            return Err(format!("`{name}` cannot be set, as that would change the spaces"));
        }
        Ok(plan)
    }

    /// An environment as it is before any reset, and its time limit.
    pub(super) fn member(&self, number: usize) -> (&E, u32) {
        match self.varied.get(number) {
            Some((prototype, limit)) => (prototype, *limit),
            None => (&self.prototype, self.max_episode_steps),
        }
    }

    pub(super) fn time_limit(&self, number: usize) -> Option<u32> {
        let (_, limit) = self.member(number);
        (limit != NO_LIMIT).then_some(limit)
    }

    pub(super) fn settings(&self, number: usize) -> Settings {
        own_settings(self.parameters.as_deref().unwrap_or_default(), number)
    }

    fn of(count: u32, autoreset: Autoreset, mut parameters: Parameters) -> Result<Self, String> {
        let mut members = Vec::new();
        while members.len() < distinct_members(&parameters, count)? {
            let mut settings = own_settings(&parameters, members.len());
            match configured::<E>(&mut settings) {
                Ok(member) => members.push(member),
                Err(error) => {
                    // Only the environment knows whether a list is one value, or one for each.
                    let is_listed = |(name, values): &&mut (String, Vec<String>)| {
                        values.len() == 1 && settings.listed() == Some(name)
                    };
                    let (_, values) = parameters.iter_mut().find(is_listed).ok_or(error)?;
                    *values = values[0].split(',').map(str::to_owned).collect();
                    members.clear();
                }
            }
        }
        let (prototype, max_episode_steps) = members[0].clone();
        let first = spaces(&prototype);
        first.0.check_actions::<E::Action>()?;
        first.1.check::<E::Observation>("observation_space")?;
        if let Some(number) = members.iter().position(|(other, _)| spaces(other) != first) {
            return Err(format!("the parameters give environments 0 and {number} other spaces"));
        }
        let varied = if members.len() > 1 { members } else { Vec::new() };
        let parameters = Some(parameters);
        Ok(Self { count, autoreset, prototype, max_episode_steps, varied, parameters })
    }
}

/// `count` if any parameter has a value for each environment, and else 1.
fn distinct_members(parameters: &Parameters, count: u32) -> Result<usize, String> {
    let mut most = 1;
    for (name, values) in parameters {
        let length = values.len();
        if length != 1 && length != count.max(1) as usize {
            return Err(format!(
                "`{name}` has {length} values, but there are {count} environments"
            ));
        }
        most = most.max(length);
    }
    Ok(most)
}

fn own_settings(parameters: &[(String, Vec<String>)], number: usize) -> Settings {
    parameters.iter().map(|(name, values)| (name, &values[number % values.len()])).collect()
}

fn configured<E: Environment>(settings: &mut Settings) -> Result<(E, u32), String> {
    let mut prototype = E::default();
    prototype.configure(settings)?;
    let limit = settings.get("max_episode_steps")?.or(E::MAX_EPISODE_STEPS);
    settings.finish("parameter")?;
    if limit == Some(0) {
        return Err("`max_episode_steps` must be at least 1".into());
    }
    Ok((prototype, limit.unwrap_or(NO_LIMIT).min(NO_LIMIT)))
}

fn spaces<E: Environment>(environment: &E) -> (Space, Space) {
    (environment.action_space(), environment.observation_space())
}
