//! Draws benchmark results as bars.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use crate::report::{Measurement, OURS, Results, Value, write_text};

const WIDTH: usize = 760;
const MARGIN: usize = 16;
const ROW: usize = 22;
const BARS_START: usize = 124;
const LONGEST_BAR: f64 = 470.0;

#[derive(Args)]
pub(crate) struct Chart {
    /// Files that `bench` wrote
    #[arg(required = true, value_name = "JSON")]
    results: Vec<PathBuf>,
    /// Draw the times whose name contains this; repeat it to choose their order [default: all that a peer shares]
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// The picture to write
    #[arg(long, value_name = "FILE", default_value = "docs/headline.svg")]
    out: PathBuf,
}

impl Chart {
    pub(crate) fn run(self) -> Result<()> {
        let runs = self.results.iter().map(|path| Results::read(path)).collect::<Result<Vec<_>>>()?;
        let machine = |run: &Results| [run.gpus.clone(), vec![format!("{} cores", run.cores)]].concat().join(", ");
        let machines = runs.iter().map(machine).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join("; ");
        let measurements: Vec<_> = runs.into_iter().flat_map(|run| run.measurements).collect();
        write_text(&self.out, &draw(&groups(&measurements, &self.only)?, &format!("{machines}. Shorter is better.")))?;
        println!("wrote {}", self.out.display());
        Ok(())
    }
}

/// The chosen times by name, with each prover's latest.
fn groups(all: &[Measurement], only: &[String]) -> Result<Vec<Vec<Measurement>>> {
    let times = || all.iter().filter(|one| matches!(one.value, Value::Seconds(_)));
    let mut chosen: Vec<_> = times().filter(|one| only.is_empty() && one.ratio(all).is_some()).collect();
    for text in only {
        let before = chosen.len();
        chosen.extend(times().filter(|one| one.name.contains(text)));
        ensure!(chosen.len() > before, "no time has {text:?} in its name");
    }
    ensure!(!chosen.is_empty(), "the results compare nothing with a peer: choose times with --only");

    let mut seen = BTreeSet::new();
    let group = |first: &Measurement| {
        let mut provers = BTreeSet::new();
        let latest = times().rev().filter(|one| one.name == first.name && provers.insert(&one.prover));
        let mut group: Vec<_> = latest.cloned().collect();
        group.sort_by_key(|one| one.prover != OURS);
        group
    };
    Ok(chosen.into_iter().filter(|one| seen.insert(&one.name)).map(group).collect())
}

/// Each group has its own scale.
fn draw(groups: &[Vec<Measurement>], caption: &str) -> String {
    let text = |x: usize, y: usize, style: &str, text: &str| {
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(char::is_control, " ");
        format!("<text x=\"{x}\" y=\"{}\"{style}>{text}</text>\n", y + 14)
    };
    let seconds = |one: &Measurement| if let Value::Seconds(seconds) = one.value { seconds } else { 0.0 };
    let (mut body, mut y) = (String::new(), MARGIN);
    for group in groups {
        body += &text(MARGIN, y, " font-weight=\"bold\"", &group[0].name);
        let longest = group.iter().map(seconds).fold(0.0, f64::max);
        for one in group {
            y += ROW;
            let width = ((seconds(one) / longest * LONGEST_BAR).round() as usize).max(1);
            let colour = if one.prover == OURS { "#0969da" } else { "#8c959f" };
            let ratio = one.ratio(group).map(|ratio| format!(" ({ratio:.1}×)")).unwrap_or_default();
            body += &text(MARGIN, y, "", &one.prover);
            body +=
                &format!("<rect x=\"{BARS_START}\" y=\"{y}\" width=\"{width}\" height=\"18\" fill=\"{colour}\"/>\n");
            body += &text(BARS_START + width + 8, y, "", &format!("{}{ratio}", one.value));
        }
        y += ROW + ROW / 2;
    }
    body += &text(MARGIN, y, " fill=\"#57606a\"", caption);
    let height = y + ROW + MARGIN / 2;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" viewBox=\"0 0 {WIDTH} {height}\" \
         font-family=\"sans-serif\" font-size=\"13\" fill=\"#1f2328\">\n\
         <rect width=\"{WIDTH}\" height=\"{height}\" rx=\"6\" fill=\"#fff\"/>\n{body}</svg>\n"
    )
}

#[test]
fn bars_are_in_proportion_and_names_stay_text() {
    let all = [("a <b>", OURS, 9.0), ("a <b>", "peer", 5.0), ("a <b>", OURS, 1.0), ("alone", OURS, 2.0)].map(
        |(name, prover, seconds)| Measurement {
            name: name.into(),
            prover: prover.into(),
            value: Value::Seconds(seconds),
        },
    );
    let svg = draw(&groups(&all, &[]).unwrap(), "");
    for expected in ["a &lt;b&gt;", "width=\"94\"", "width=\"470\"", "5.000 s (5.0×)"] {
        assert!(svg.contains(expected), "{expected} is not in {svg}");
    }
    assert!(!svg.contains("alone"));
    assert_eq!(groups(&all, &["alone".into()]).unwrap()[0][0].name, "alone");
    assert!(groups(&all, &["absent".into()]).is_err());
}
