//! What a guest cannot do to its neighbours or its host, and how its failures read.

mod cache;
mod cancelling;
mod components;
mod deed;
mod departures;
mod descriptors;
mod directories;
mod expect;
mod failures;
mod features;
mod forks;
mod guests;
mod isolation;
mod limits;
mod memory_limit;
mod misbehaviour;
mod model;
mod output;
mod queues;
mod renewal;
mod resets;
mod scratch;
mod seeded;
mod timeouts;
