//! The witness of bellperson's SHA-256 gadget, a word at a time.

use std::array;

use snarkmill_witness::PackedWriter;

use crate::bits::Byte;

/// The first 32 bits of the fractions of the square roots of the first primes (FIPS 180-4, 5.3.3).
const INITIAL_STATE: [u32; 8] = root_fractions(2);
/// The same for cube roots (FIPS 180-4, 4.2.2).
const ROUND_CONSTANTS: [u32; 64] = root_fractions(3);

/// Writes what `bellperson::gadgets::sha256::sha256` allocates for `message`, and returns the digest.
///
/// The message's own variables are the caller's to write.
pub fn write(message: &[Byte], out: &mut PackedWriter) -> [Byte; 32] {
    let (blocks, rest) = message.as_chunks::<64>();
    let mut tail = [Byte::constant(0); 128];
    let tail = &mut tail[..(rest.len() + 9).next_multiple_of(64)];
    tail[..rest.len()].copy_from_slice(rest);
    tail[rest.len()] = Byte::constant(0x80);
    let length_at = tail.len() - 8;
    tail[length_at..].copy_from_slice(&(8 * message.len() as u64).to_be_bytes().map(Byte::constant));

    let mut state = State { words: INITIAL_STATE, is_variable: false };
    for block in blocks.iter().chain(tail.as_chunks().0) {
        state.compress(&expand(block, out), out);
    }
    let byte = if state.is_variable { Byte::variable } else { Byte::constant };
    array::from_fn(|index| byte(state.words[index / 4].to_be_bytes()[index % 4]))
}

/// Four [`Byte`]s.
#[derive(Clone, Copy, Default)]
struct Word {
    value: u32,
    variable: u32,
    stored: u32,
}

impl Word {
    fn from_be_bytes(bytes: [Byte; 4]) -> Self {
        Self {
            value: u32::from_be_bytes(bytes.map(|byte| byte.value)),
            variable: u32::from_be_bytes(bytes.map(|byte| byte.variable)),
            stored: u32::from_be_bytes(bytes.map(|byte| byte.stored)),
        }
    }

    #[inline]
    fn map(self, shift: impl Fn(u32) -> u32) -> Self {
        Self { value: shift(self.value), variable: shift(self.variable), stored: shift(self.stored) }
    }

    /// Only two variables need a new one: a constant just negates the other bit, or does not.
    #[inline]
    fn xor(self, other: Self, out: &mut PackedWriter) -> Self {
        let stored = self.stored ^ other.stored;
        let mut allocated = u64::from(self.variable & other.variable);
        while allocated != 0 {
            let start = allocated.trailing_zeros();
            let run = (allocated >> start).trailing_ones();
            out.push_bits(u64::from(stored >> start), run);
            allocated &= u64::MAX << (start + run);
        }
        Self { value: self.value ^ other.value, variable: self.variable | other.variable, stored }
    }

    /// σ₀ or σ₁.
    #[inline]
    fn small_sigma(self, [first, second, shift]: [u32; 3], out: &mut PackedWriter) -> Self {
        let rotated = |by| self.map(|bits| bits.rotate_right(by));
        rotated(first).xor(rotated(second), out).xor(self.map(|bits| bits >> shift), out)
    }
}

/// A sum of words that keeps its carries, as `UInt32::addmany` does.
#[derive(Clone, Copy)]
struct Sum {
    total: u64,
    terms: u32,
}

impl Sum {
    #[inline]
    fn of<const N: usize>(terms: [u32; N]) -> Self {
        Self { total: 0, terms: 0 }.plus(terms)
    }

    #[inline]
    fn plus<const N: usize>(self, terms: [u32; N]) -> Self {
        Self { total: self.total + terms.map(u64::from).iter().sum::<u64>(), terms: self.terms + N as u32 }
    }

    /// Allocates every bit that so many terms could reach, unless all are constants.
    #[inline]
    fn write(self, is_variable: bool, out: &mut PackedWriter) -> u32 {
        if is_variable && self.terms > 1 {
            out.push_bits(self.total, 32 + self.terms.next_power_of_two().ilog2());
        }
        self.total as u32
    }
}

/// The message schedule.
fn expand(block: &[Byte; 64], out: &mut PackedWriter) -> [Word; 64] {
    let mut schedule = [Word::default(); 64];
    for (word, bytes) in schedule.iter_mut().zip(block.as_chunks().0) {
        *word = Word::from_be_bytes(*bytes);
    }
    for i in 16..64 {
        let sigma0 = schedule[i - 15].small_sigma([7, 18, 3], out);
        let sigma1 = schedule[i - 2].small_sigma([17, 19, 10], out);
        let terms = [schedule[i - 16], sigma0, schedule[i - 7], sigma1];
        let is_variable = terms.iter().any(|term| term.variable != 0);
        let value = Sum::of(terms.map(|term| term.value)).write(is_variable, out);
        let variable = if is_variable { u32::MAX } else { 0 };
        schedule[i] = Word { value, variable, stored: value & variable };
    }
    schedule
}

/// The chaining value. It is all constants until a block has a variable, and all variables after.
struct State {
    words: [u32; 8],
    is_variable: bool,
}

impl State {
    fn compress(&mut self, schedule: &[Word; 64], out: &mut PackedWriter) {
        let [a, mut b, mut c, mut d, e, mut f, mut g, mut h] = self.words;
        // The gadget allocates `a` and `e` only when the next round reads them.
        let (mut next_a, mut next_e) = (Sum::of([a]), Sum::of([e]));
        // How many of (a, b, c), and so of (e, f, g), are variables, counted from the first.
        let mut variables = if self.is_variable { 3 } else { 0 };

        for (word, round_constant) in schedule.iter().zip(ROUND_CONSTANTS) {
            let e = next_e.write(variables > 0, out);
            let sigma1 = big_sigma(e, [6, 11, 25], variables > 0, out);
            let choice = (e & f) ^ (!e & g);
            match variables {
                3 => out.push_bits(choice.into(), 32),
                // Beside a constant one, the gadget allocates the negation.
                2 => out.push_bits((choice ^ g).into(), 32),
                _ => {}
            }

            let a = next_a.write(variables > 0, out);
            let sigma0 = big_sigma(a, [2, 13, 22], variables > 0, out);
            let majority = (a & b) ^ (a & c) ^ (b & c);
            match variables {
                3 => out.push_bits(spread(majority) | spread(b & c) << 1, 64),
                2 => out.push_bits((majority ^ c).into(), 32),
                _ => {}
            }

            let shared = Sum::of([h, sigma1, choice, round_constant, word.value]);
            (next_a, next_e) = (shared.plus([sigma0, majority]), shared.plus([d]));
            (b, c, d, f, g, h) = (a, b, c, e, f, g);
            if variables > 0 || word.variable != 0 {
                variables = (variables + 1).min(3);
            }
        }

        self.is_variable = variables > 0;
        let [b, c, d, f, g, h] = [b, c, d, f, g, h].map(|word| Sum::of([word]));
        for (word, sum) in self.words.iter_mut().zip([next_a, b, c, d, next_e, f, g, h]) {
            *word = sum.plus([*word]).write(self.is_variable, out);
        }
    }
}

/// Σ₀ or Σ₁.
#[inline]
fn big_sigma(word: u32, [first, second, third]: [u32; 3], is_variable: bool, out: &mut PackedWriter) -> u32 {
    let partial = word.rotate_right(first) ^ word.rotate_right(second);
    let whole = partial ^ word.rotate_right(third);
    if is_variable {
        out.push_bits(u64::from(partial) | u64::from(whole) << 32, 64);
    }
    whole
}

/// Moves bit `i` to bit `2i`.
#[inline]
fn spread(word: u32) -> u64 {
    [16, 8, 4, 2, 1].iter().fold(word.into(), |bits, step| (bits | bits << step) & (u64::MAX / ((1 << step) + 1)))
}

const fn root_fractions<const N: usize>(degree: u32) -> [u32; N] {
    let mut fractions = [0; N];
    let (mut found, mut candidate) = (0, 2u128);
    while found < N {
        let mut divisor = 2;
        while candidate % divisor != 0 {
            divisor += 1;
        }
        if divisor == candidate {
            let (mut root, mut bit) = (0u128, 1 << 36);
            while bit > 0 {
                if (root | bit).pow(degree) <= candidate << (32 * degree) {
                    root |= bit;
                }
                bit >>= 1;
            }
            fractions[found] = root as u32;
            found += 1;
        }
        candidate += 1;
    }
    fractions
}
