//! A constraint system that hides the type of another.
//!
//! Upstream's circuits take minutes to compile for each constraint system. Behind this one they
//! are compiled once, here, at the price of an indirect call for each variable and constraint.

use bellperson::{ConstraintSystem, LinearCombination, SynthesisError, Variable};
use blstrs::Scalar;

type Name<'a> = &'a mut dyn FnMut() -> String;
type Value<'a> = &'a mut dyn FnMut() -> Result<Scalar, SynthesisError>;
type Terms<'a> = &'a mut dyn FnMut(LinearCombination<Scalar>) -> LinearCombination<Scalar>;

/// [`ConstraintSystem`] as a trait that can be an object. Closures stay lazy.
trait Sink: Send {
    fn private(&mut self, name: Name<'_>, value: Value<'_>) -> Result<Variable, SynthesisError>;
    fn public(&mut self, name: Name<'_>, value: Value<'_>) -> Result<Variable, SynthesisError>;
    fn constrain(&mut self, name: Name<'_>, a: Terms<'_>, b: Terms<'_>, c: Terms<'_>);
    fn enter(&mut self, name: Name<'_>);
    fn leave(&mut self);
}

impl<CS: ConstraintSystem<Scalar>> Sink for CS {
    fn private(&mut self, name: Name<'_>, value: Value<'_>) -> Result<Variable, SynthesisError> {
        self.alloc(name, value)
    }

    fn public(&mut self, name: Name<'_>, value: Value<'_>) -> Result<Variable, SynthesisError> {
        self.alloc_input(name, value)
    }

    fn constrain(&mut self, name: Name<'_>, a: Terms<'_>, b: Terms<'_>, c: Terms<'_>) {
        self.enforce(name, a, b, c);
    }

    fn enter(&mut self, name: Name<'_>) {
        self.get_root().push_namespace(name);
    }

    fn leave(&mut self) {
        self.get_root().pop_namespace();
    }
}

pub(crate) struct Erased<'a>(&'a mut dyn Sink);

impl<'a> Erased<'a> {
    pub(crate) fn new(cs: &'a mut impl ConstraintSystem<Scalar>) -> Self {
        Self(cs)
    }
}

/// Lends an `FnOnce` as an `FnMut`. The other side passes it on as an `FnOnce`, so it runs once.
macro_rules! lend {
    ($once:ident($($argument:ident)?) $($then:tt)*) => {
        &mut {
            let mut once = Some($once);
            move |$($argument)?| once.take().expect("an FnOnce is called once")($($argument)?)$($then)*
        }
    };
}

impl ConstraintSystem<Scalar> for Erased<'_> {
    type Root = Self;

    fn alloc<F, A, AR>(&mut self, name: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<Scalar, SynthesisError>,
        A: FnOnce() -> AR,
        AR: Into<String>,
    {
        self.0.private(lend!(name().into()), lend!(value()))
    }

    fn alloc_input<F, A, AR>(&mut self, name: A, value: F) -> Result<Variable, SynthesisError>
    where
        F: FnOnce() -> Result<Scalar, SynthesisError>,
        A: FnOnce() -> AR,
        AR: Into<String>,
    {
        self.0.public(lend!(name().into()), lend!(value()))
    }

    fn enforce<A, AR, LA, LB, LC>(&mut self, name: A, a: LA, b: LB, c: LC)
    where
        A: FnOnce() -> AR,
        AR: Into<String>,
        LA: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
        LB: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
        LC: FnOnce(LinearCombination<Scalar>) -> LinearCombination<Scalar>,
    {
        self.0.constrain(lend!(name().into()), lend!(a(terms)), lend!(b(terms)), lend!(c(terms)));
    }

    fn push_namespace<NR: Into<String>, N: FnOnce() -> NR>(&mut self, name: N) {
        self.0.enter(lend!(name().into()));
    }

    fn pop_namespace(&mut self) {
        self.0.leave();
    }

    fn get_root(&mut self) -> &mut Self {
        self
    }
}
