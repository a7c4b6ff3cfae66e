//! Reading an input file of either kind.

use std::path::Path;

use counters::document;

use super::entry::Entry;
use super::error::{InputError, LineError, Mistake};
use super::{structured, text};

const MOST_COUNTERS: usize = 8192;

pub fn read(file: &Path) -> Result<Vec<Entry>, InputError> {
    let content = document::read_text(file)?;
    parse(file, &content).map_err(|error| InputError::InFile {
        file: file.to_owned(),
        error,
    })
}

pub fn parse(file: &Path, content: &str) -> Result<Vec<Entry>, LineError> {
    let entries = if is_structured(file, content) {
        structured::parse(content)?
    } else {
        text::parse(content)?
    };
    let mut names = entries
        .iter()
        .flat_map(|entry| &entry.counters.groups)
        .flatten();
    match names.nth(MOST_COUNTERS) {
        Some(name) => Err(Mistake::TooManyCounters(MOST_COUNTERS).at(name.line.unwrap_or(1))),
        None => Ok(entries),
    }
}

/// A file is YAML or JSON if its extension says so, or if a line starts with `jobs:` or `{`, which
/// no line of a text file can. A pipe has no extension to go by.
fn is_structured(file: &Path, content: &str) -> bool {
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    let opens_jobs = |line: &str| line.starts_with("jobs:") || line.trim_start().starts_with('{');
    ["yaml", "yml", "json"]
        .iter()
        .any(|known| extension == *known)
        || content.lines().any(opens_jobs)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_content_tells_yaml_and_json_from_text_when_the_name_does_not() {
        assert!(is_structured("job.YML".as_ref(), ""));
        assert!(is_structured("/dev/stdin".as_ref(), "# note\njobs:\n"));
        assert!(is_structured("job.txt".as_ref(), "  {\"jobs\": []}"));
        assert!(!is_structured("/dev/stdin".as_ref(), "pmc: SQ_WAVES"));
    }

    #[test]
    fn each_mistake_is_named_with_its_line() {
        let too_many_jobs = "pmc: A\n".repeat(257);
        let too_many_counters = format!("pmc: A\npmc: {}", "A ".repeat(8192));
        let mistakes = [
            "pmc: A\ncounters: B",
            "# nothing\npmc:",
            "pmc: A\ngpu: 3:1",
            "pmc: A\nrange: 5:2",
            &too_many_jobs,
            &too_many_counters,
            "jobs:\n- {}",
            "jobs:\n- pmc: A\n  kernel_trac: true",
            "jobs:\n- pmc: A\n  pmc_groups: [[B]]",
            "jobs:\n- pmc: A\n- att: true",
        ]
        .map(|content| parse("input".as_ref(), content).err().unwrap().to_string());
        insta::assert_snapshot!(mistakes.join("\n"), @r#"
        2: a line starts with pmc:, gpu:, range: or kernel:, but this is "counters: B"
        1: no pmc: line names a counter
        2: "3:1" is not a list of GPUs from 0 to 127, such as 0,2 or 0:3
        2: "5:2" is not a range of dispatches such as 0:2
        257: there are more than the limit of 256 passes
        2: there are more than the limit of 8192 counters
        1: every job is empty
        3: kernel_trac is not a key of a job; did you mean kernel_trace?
        3: a job has either pmc or pmc_groups
        3: att: --att: rocprof-rs does not support thread trace
        "#);
    }
}
