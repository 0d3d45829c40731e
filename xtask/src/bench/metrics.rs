//! Stage times from a daemon's metrics.

use anyhow::{Context, Result};
use snarkmill_service::StageTimes;

use super::stages_of;
use crate::report::Stages;

/// The time that jobs spent in each stage between two readings. One must have ended by the second.
pub(super) fn stages_between(before: &str, after: &str) -> Result<Stages> {
    let spent = |(stage, _): (String, f64)| {
        let total = seconds_in(after, &stage).with_context(|| format!("the metrics have no time for {stage}"))?;
        let seconds = total - seconds_in(before, &stage).unwrap_or_default();
        Ok((stage, seconds))
    };
    stages_of(&StageTimes::default()).into_iter().map(spent).collect()
}

/// Over all kinds of proof.
fn seconds_in(metrics: &str, stage: &str) -> Option<f64> {
    let label = format!("stage=\"{stage}\"");
    let is_wanted = |series: &str| match stage {
        "queue" => series.starts_with("snarkmill_queue_wait_seconds_sum{"),
        _ => series.starts_with("snarkmill_stage_seconds_sum{") && series.contains(&label),
    };
    let samples = metrics.lines().filter_map(|line| line.rsplit_once(' ')).filter(|(series, _)| is_wanted(series));
    samples.filter_map(|(_, value)| value.parse().ok()).reduce(|sum: f64, seconds| sum + seconds)
}

#[test]
fn a_stage_takes_what_its_sums_have_grown_by() {
    let reading = |scale: f64| {
        let mut text = format!("snarkmill_queue_wait_seconds_sum{{proof_kind=\"porep_c2\"}} {}\n", scale / 2.0);
        for ((stage, _), seconds) in StageTimes::default().stages().into_iter().zip(1..) {
            let labels = format!("{{proof_kind=\"porep_c2\",stage=\"{stage}\"}}");
            text += &format!("snarkmill_stage_seconds_sum{labels} {}\n", scale * f64::from(seconds));
            text += &format!("snarkmill_stage_seconds_count{labels} 9\n");
        }
        text
    };
    for (before, after) in [(String::new(), reading(1.0)), (reading(2.0), reading(3.0))] {
        let seconds: Vec<_> = stages_between(&before, &after).unwrap().into_iter().map(|stage| stage.1).collect();
        assert_eq!(seconds, [0.5, 1.0, 2.0, 3.0, 4.0, 5.0]);
    }
    assert!(stages_between("", "").unwrap_err().to_string().contains("no time for queue"));
}
