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
const LONGEST_BAR: f64 = 440.0;

#[derive(Args)]
pub(crate) struct Chart {
    /// Files that `bench` wrote
    #[arg(required = true, value_name = "JSON")]
    results: Vec<PathBuf>,
    /// Draw the time of this name, or else those whose name contains it; repeat it to choose their order [default: all that a peer shares]
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
    /// The picture to write
    #[arg(long, value_name = "FILE", default_value = "docs/headline.svg")]
    out: PathBuf,
}

impl Chart {
    pub(crate) fn run(self) -> Result<()> {
        let mut runs = Vec::new();
        for path in &self.results {
            runs.extend(Results::read(path)?);
        }
        write_text(&self.out, &picture(&runs, &self.only)?)?;
        println!("wrote {}", self.out.display());
        Ok(())
    }
}

fn picture(runs: &[Results], only: &[String]) -> Result<String> {
    let all: Vec<_> = runs.iter().flat_map(|run| run.measurements.clone()).collect();
    let groups = groups(&all, only)?;
    let machine = |bar: &Measurement| {
        let has =
            |run: &&Results| run.measurements.iter().any(|one| (&one.name, &one.prover) == (&bar.name, &bar.prover));
        let run = runs.iter().rfind(has).expect("every bar comes from a run");
        [run.gpus.clone(), vec![format!("{} cores", run.cores)]].concat().join(", ")
    };
    Ok(draw(&groups, &machine))
}

/// The chosen times by name, with each prover's latest.
fn groups(all: &[Measurement], only: &[String]) -> Result<Vec<Vec<Measurement>>> {
    let times = || all.iter().filter(|one| matches!(one.value, Value::Seconds(_)));
    let mut chosen: Vec<_> = times().filter(|one| only.is_empty() && one.ratio(all).is_some()).collect();
    for text in only {
        let before = chosen.len();
        let is_whole = times().any(|one| one.name == *text);
        chosen.extend(times().filter(|one| if is_whole { one.name == *text } else { one.name.contains(text) }));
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

/// Three significant digits, which is all that a rerun repeats.
fn rounded(seconds: f64) -> String {
    let (number, unit) = if seconds < 0.9995 { (seconds * 1e3, "ms") } else { (seconds, "s") };
    let decimals = [99.95, 9.995, 0.9995].iter().filter(|&&bound| number < bound).count();
    format!("{number:.decimals$} {unit}")
}

/// Each group has its own scale. Bars name their machine unless all share one.
fn draw(groups: &[Vec<Measurement>], machine: &dyn Fn(&Measurement) -> String) -> String {
    let machines: BTreeSet<_> = groups.iter().flatten().map(machine).collect();
    let longest_bar = if machines.len() > 1 { LONGEST_BAR / 2.0 } else { LONGEST_BAR };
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
            let width = ((seconds(one) / longest * longest_bar).round() as usize).max(1);
            let colour = if one.prover == OURS { "#0969da" } else { "#8c959f" };
            let ratio = one.ratio(group).map(|ratio| format!(", {ratio:.2}× as long")).unwrap_or_default();
            let place = if machines.len() > 1 { format!(" ({})", machine(one)) } else { String::new() };
            body += &text(MARGIN, y, "", &one.prover);
            body +=
                &format!("<rect x=\"{BARS_START}\" y=\"{y}\" width=\"{width}\" height=\"18\" fill=\"{colour}\"/>\n");
            body += &text(BARS_START + width + 8, y, "", &format!("{}{ratio}{place}", rounded(seconds(one))));
        }
        y += ROW + ROW / 2;
    }
    let place = machines.first().filter(|_| machines.len() == 1).map(|only| format!("{only}. ")).unwrap_or_default();
    let caption = format!("{place}Shorter is better. Each group has its own scale.");
    body += &text(MARGIN, y, " fill=\"#57606a\"", &caption);
    let height = y + ROW + MARGIN / 2;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" viewBox=\"0 0 {WIDTH} {height}\" \
         font-family=\"sans-serif\" font-size=\"13\" fill=\"#1f2328\">\n\
         <rect width=\"{WIDTH}\" height=\"{height}\" rx=\"6\" fill=\"#fff\"/>\n{body}</svg>\n"
    )
}

#[test]
fn bars_are_in_proportion_and_names_stay_text() {
    let all = [("a <b>", OURS, 9.0), ("a <b>", "peer", 5.0), ("a <b>", OURS, 1.0), ("alone", OURS, 2.0)]
        .map(|(name, prover, seconds)| Measurement::new(name, prover, Value::Seconds(seconds)));
    let svg = draw(&groups(&all, &[]).unwrap(), &|_| "here".into());
    for expected in ["a &lt;b&gt;", "width=\"88\"", "width=\"440\"", "5.00 s, 5.00× as long<", ">here. "] {
        assert!(svg.contains(expected), "{expected} is not in {svg}");
    }
    assert!(!svg.contains("alone"));
    assert!(draw(&groups(&all, &[]).unwrap(), &|bar| bar.prover.clone()).contains("as long (peer)"));
    assert_eq!([0.000_25, 0.0371, 0.9996, 43.21].map(rounded), ["0.250 ms", "37.1 ms", "1.00 s", "43.2 s"]);
    assert_eq!(groups(&all, &["alone".into()]).unwrap()[0][0].name, "alone");
    assert!(groups(&all, &["absent".into()]).is_err());
}
