//! GPU time by the user's own lines.

use report::units::{duration, percent};
use report::{Metrics, SourceMetrics};

use super::unshown;
use crate::terminal::table;

const SHOWN_LINES: usize = 10;

pub fn table(metrics: &Metrics, width: usize) -> String {
    let sources = &metrics.sources;
    if sources.is_empty() {
        return String::new();
    }
    let copies = metrics.copies.iter().map(|copies| copies.total_ns as f64);
    let whole = metrics.kernel_time_ns as f64 + copies.sum::<f64>();
    let cells = |source: &SourceMetrics| {
        let time = source.all.total_ns as f64;
        vec![
            duration(time),
            percent(time, whole),
            source.all.calls.to_string(),
        ]
    };
    let line = |index: usize, room: usize| {
        let SourceMetrics { all, top_work, .. } = &sources[index];
        let operator = all
            .site
            .operator
            .iter()
            .filter(|it| **it != all.site.function);
        let operator = String::from_iter(operator.map(|it| format!("{it}, ")));
        let text = format!("{}: {operator}{top_work}", all.site);
        console::truncate_str(&text, room.max(all.site.to_string().len()), "...").into_owned()
    };
    let rows = sources.iter().take(SHOWN_LINES).map(cells).collect();
    "GPU time by the line that launched it, with what the line mostly ran:\n".to_owned()
        + &table::with_names(&["Time", "Share", "Launches", "Line"], rows, width, line)
        + &unshown::more(sources.len(), SHOWN_LINES, "lines")
}
