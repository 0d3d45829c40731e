//! The evaluator against bellpepper's own linear combinations, and its cache.

mod cache;
mod matrices;
mod reference;
