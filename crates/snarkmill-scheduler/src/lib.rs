#![doc = include_str!("../README.md")]

mod admit;
mod assign;
mod budget;
mod device;
mod handle;
mod health;
mod outcome;
mod scheduler;
mod state;
mod status;
mod threads;
mod work;

pub use budget::{Budget, BudgetStats, Permit};
pub use device::{Device, DeviceSpec};
pub use handle::{Chore, Control, Handle};
pub use scheduler::{Options, Scheduler, StartError};
pub use status::{Counters, DeviceStatus, Health, JobStatus, Progress, Status};
pub use threads::Threads;
pub use work::{Failure, Needs, Part, Priority, Stopped, Work};
