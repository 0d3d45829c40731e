//! Progress bars, which show only on a terminal, and tables.

use std::sync::LazyLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use comfy_table::{CellAlignment, ContentArrangement, Table, presets};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use snarkmill_service::{StageTimes, Tracker};

const REFRESH: Duration = Duration::from_millis(100);

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// `println!`, but clear of the bars, and an error where that would panic.
macro_rules! say {
    ($($format:tt)*) => {
        $crate::display::between_bars(|| {
            std::io::Write::write_fmt(&mut std::io::stdout(), format_args!("{}\n", format_args!($($format)*)))
        })
    };
}
pub(crate) use say;

pub(crate) fn between_bars<T>(print: impl FnOnce() -> T) -> T {
    BARS.suspend(print)
}

fn bar(template: &str, title: String) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("a valid template");
    let bar = BARS.add(ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear));
    bar.set_prefix(title);
    bar.enable_steady_tick(REFRESH);
    bar
}

/// Shows `title` and the time while `work` runs.
pub(crate) fn spinning<T>(title: impl Into<String>, work: impl FnOnce() -> T) -> T {
    let _spinner = bar("{spinner} {prefix} {elapsed}", title.into());
    work()
}

/// Shows the share that `work` reports to be done.
pub(crate) fn counting<T>(title: String, work: impl FnOnce(&(dyn Fn(u64, u64) + Sync)) -> T) -> T {
    let bar = bar("{spinner} {prefix} {bar:30} {percent}% {elapsed}", title);
    work(&|done, total| {
        bar.set_length(total);
        bar.set_position(done);
    })
}

/// Shows a job's stage and partitions while `work` runs it.
pub(crate) fn tracking<T>(title: String, work: impl FnOnce(&Tracker) -> T) -> T {
    let (tracker, bar) = (&Tracker::new(&title), bar("{spinner} {prefix} {bar:30} {pos}/{len} {msg} {elapsed}", title));
    thread::scope(|scope| {
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            while ended.recv_timeout(REFRESH) == Err(RecvTimeoutError::Timeout) {
                let progress = tracker.progress();
                bar.set_length(progress.partitions as u64);
                bar.set_position(progress.partitions_done as u64);
                bar.set_message(progress.stage.to_string());
            }
        });
        work(tracker)
    })
}

/// A table whose first `text_columns` columns are words, and the rest numbers.
pub(crate) fn table(header: &[&str], text_columns: usize, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Disabled);
    table.set_header(header).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_cell_alignment(if index < text_columns { CellAlignment::Left } else { CellAlignment::Right });
    }
    table.trim_fmt()
}

/// Each stage's name and seconds, from the wait in the queue to the total.
pub(crate) fn seconds(times: &StageTimes) -> impl Iterator<Item = (&'static str, f64)> {
    let all = [("queue", times.queue)].into_iter().chain(times.stages()).chain([("total", times.total)]);
    all.map(|(stage, time)| (stage, time.as_secs_f64()))
}

/// A row for each job, and a column for each stage that any of them spent time in.
pub(crate) fn stage_table(jobs: &[(String, StageTimes)]) -> String {
    let is_used =
        |stage| jobs.iter().flat_map(|(_, times)| seconds(times)).any(|(name, time)| name == stage && time > 0.0);
    let used = |times| seconds(times).filter(|&(stage, _)| is_used(stage));
    let none = StageTimes::default();
    let header: Vec<_> = ["seconds"].into_iter().chain(used(&none).map(|(stage, _)| stage)).collect();
    let rows = jobs.iter().map(|(name, times)| {
        [name.clone()].into_iter().chain(used(times).map(|(_, time)| format!("{time:.3}"))).collect()
    });
    table(&header, 1, rows)
}
