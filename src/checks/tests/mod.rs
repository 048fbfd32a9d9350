//! Our judgement of given code, plans and states, with each hazard beside its innocent twin. No engine runs here.

mod attribution;
mod consumers;
mod divergence;
mod fixture;
mod limits;
mod moved_states;
mod movement;
mod order;
mod output_assertions;
mod plan_lints;
mod reads;
mod revisions;
mod risk;
mod scope;
mod state_moves;
mod summary;
mod tolerances;
mod units;
mod untracked;
