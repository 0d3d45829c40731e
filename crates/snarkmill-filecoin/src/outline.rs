//! Cuts a large JSON document into objects that threads can parse side by side.
//!
//! A parser that skips a value still reads each of its numbers, on one thread. Following only braces
//! and quotes is many times as fast on a C1 output, which is nearly all numbers.

use std::ops::Range;

use serde::Deserialize;

use crate::error::require;

/// Far more than the 2,268 challenges of the largest proof.
const MAX_CUTS: usize = 1 << 16;

/// What an outline has in place of an object. It is an enum so that only an object parses as one.
#[derive(Deserialize)]
pub(crate) enum Cut {
    At(Range<usize>),
}

impl Cut {
    /// The object, in the document that the outline was made of. Its syntax is not yet checked.
    pub(crate) fn text<'a>(&self, json: &'a [u8]) -> &'a [u8] {
        let Self::At(range) = self;
        &json[range.clone()]
    }
}

/// `json`, with a [`Cut`] for each object that lies within `enclosing` others.
pub(crate) fn outline(json: &[u8], enclosing: usize) -> Result<Vec<u8>, String> {
    // serde also reads a struct from a list, whose contents would then not be deep enough to be cut.
    require!(json.trim_ascii_start().starts_with(b"{"), "it is not a JSON object");
    let (mut outline, mut copied, mut cuts) = (Vec::new(), 0, 0);
    let (mut depth, mut start) = (0, 0);
    for at in braces(json) {
        if json[at] == b'{' {
            start = if depth == enclosing { at } else { start };
            depth += 1;
        } else if depth > 0 {
            depth -= 1;
            if depth == enclosing {
                require!(cuts < MAX_CUTS, "it has more than {MAX_CUTS} objects at one depth");
                outline.extend(&json[copied..start]);
                (copied, cuts) = (at + 1, cuts + 1);
                outline.extend(format!(r#"{{"At":[{start},{copied}]}}"#).bytes());
            }
        }
    }
    outline.extend(&json[copied..]);
    Ok(outline)
}

/// The positions of the braces that are outside strings.
fn braces(json: &[u8]) -> impl Iterator<Item = usize> {
    let mut in_string = false;
    memchr::memchr3_iter(b'{', b'}', b'"', json).filter(move |&at| {
        let is_quote = json[at] == b'"';
        let backslashes = || json[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
        in_string ^= is_quote && backslashes() % 2 == 0;
        !is_quote && !in_string
    })
}

#[cfg(test)]
mod tests {
    use rand::seq::SliceRandom;
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use serde_json::Value;

    use super::*;

    fn awkward_text(rng: &mut ChaCha8Rng) -> String {
        (0..rng.gen_range(0..5)).map(|_| ['{', '}', '"', '\\', '[', 'é'].choose(rng).unwrap()).collect()
    }

    fn document(rng: &mut ChaCha8Rng, height: usize) -> Value {
        let len = rng.gen_range(0..4);
        match rng.gen_range(0..4) {
            _ if height == 0 => awkward_text(rng).into(),
            0 => (0..len).map(|_| document(rng, height - 1)).collect(),
            _ => (0..len).map(|_| (awkward_text(rng), document(rng, height - 1))).collect(),
        }
    }

    /// Puts the objects back, and counts them.
    fn mend(value: &mut Value, enclosing: usize, json: &[u8]) -> usize {
        match value {
            Value::Object(_) if enclosing == 0 => {
                *value = serde_json::from_slice(Cut::deserialize(&*value).unwrap().text(json)).unwrap();
                1
            }
            Value::Object(fields) => fields.values_mut().map(|field| mend(field, enclosing - 1, json)).sum(),
            Value::Array(items) => items.iter_mut().map(|item| mend(item, enclosing, json)).sum(),
            _ => 0,
        }
    }

    #[test]
    fn an_outline_and_its_cuts_make_up_the_document() {
        let (mut rng, mut cuts) = (ChaCha8Rng::seed_from_u64(1), 0);
        for enclosing in (0..4).cycle().take(1000) {
            let original = serde_json::json!({ "root": document(&mut rng, 5) });
            let json = if rng.r#gen() { format!("{original}") } else { format!("\r\n{original:#}") };
            let mut mended = serde_json::from_slice(&outline(json.as_bytes(), enclosing).unwrap()).unwrap();
            cuts += mend(&mut mended, enclosing, json.as_bytes());
            assert_eq!(mended, original);
        }
        assert!(cuts > 500);
    }
}
