//! The witnesses of the multiplexers in `storage_proofs_core::gadgets::insertion`.

use blstrs::Scalar;
use snarkmill_witness::PackedWriter;

/// Writes what `insert` allocates to place `node` among 1, 3 or 7 `siblings`.
///
/// Only as many low bits of `position` count as the arity needs. Panics for another arity.
pub fn write_insertion(node: Scalar, position: u64, siblings: &[Scalar], out: &mut PackedWriter) {
    let [bit0, bit1, bit2] = [0, 1, 2].map(|bit| position >> bit & 1 == 1);
    let (neither, both) = (!bit0 && !bit1, bit0 && bit1);
    if siblings.len() == 7 {
        out.push_bits(u64::from(neither) | u64::from(both) << 1, 2);
    }
    // Each output has a chain of picks. A link keeps the value so far if its condition holds, and
    // takes its sibling otherwise.
    let mut chain = |links: &[(bool, usize)]| {
        links.iter().fold(node, |so_far, &(keep, sibling)| {
            let picked = if keep { so_far } else { siblings[sibling] };
            out.push_wide(picked);
            picked
        });
    };
    match siblings.len() {
        1 => {
            chain(&[(!bit0, 0)]);
            chain(&[(bit0, 0)]);
        }
        3 => {
            chain(&[(!bit0, 0), (!bit1, 0)]);
            chain(&[(bit0, 0), (!bit1, 1)]);
            chain(&[(!bit0, 2), (bit1, 1)]);
            chain(&[(bit0, 2), (bit1, 2)]);
        }
        7 => {
            chain(&[(neither, 0), (!bit2, 0)]);
            chain(&[(bit0, 0), (!bit1, 1), (!bit2, 1)]);
            chain(&[(!bit0, 2), (bit1, 1), (!bit2, 2)]);
            chain(&[(both, 2), (!bit2, 3)]);
            chain(&[(neither, 4), (bit2, 3)]);
            chain(&[(bit0, 4), (!bit1, 5), (bit2, 4)]);
            chain(&[(!bit0, 6), (bit1, 5), (bit2, 5)]);
            chain(&[(both, 6), (bit2, 6)]);
        }
        count => panic!("no insertion among {count} siblings"),
    }
}

/// Writes what `select` allocates to pick `choices[index]`, and returns that.
///
/// The number of choices is a power of two, and only as many low bits of `index` count as it needs.
pub fn write_selection(mut choices: &[Scalar], index: u64, out: &mut PackedWriter) -> Scalar {
    assert!(choices.len().is_power_of_two(), "no selection among {} choices", choices.len());
    while choices.len() > 1 {
        let (low, high) = choices.split_at(choices.len() / 2);
        choices = if index & low.len() as u64 == 0 { low } else { high };
        choices.iter().for_each(|&choice| out.push_wide(choice));
    }
    choices[0]
}
