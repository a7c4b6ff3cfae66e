//! Whether an output name is this process's alone, or other ranks and array tasks have it too.
//!
//! A shell may have expanded `$$`, `$HOSTNAME` or `$SLURM_ARRAY_TASK_ID` before rocprof-rs sees the
//! name, so placeholders do not tell. The one rule is this: a name holds a value if the value
//! stands in it whole, that is a number with no digit beside it, or a host's name with no letter or
//! digit beside it.

use launch::ArrayTask;

/// The values that an expanded name holds.
pub struct NameContents {
    numbers: Vec<u64>,
    has_pid: bool,
    has_host: bool,
}

impl NameContents {
    pub fn new(name: &str, pid: u32, host: &str) -> Self {
        let pieces = name.split(|letter: char| !letter.is_ascii_digit());
        let numbers: Vec<u64> = pieces.filter_map(|digits| digits.parse().ok()).collect();
        let stands_whole = |(start, _): (usize, &str)| {
            !name[..start].ends_with(char::is_alphanumeric)
                && !name[start + host.len()..].starts_with(char::is_alphanumeric)
        };
        Self {
            has_pid: numbers.contains(&pid.into()),
            has_host: name.match_indices(host).any(stands_whole),
            numbers,
        }
    }

    /// Whether other ranks, or those on other hosts, will have another name.
    pub fn differs_between_ranks(&self) -> bool {
        self.has_pid || self.has_host
    }

    /// Whether no other task of the job array has this name.
    pub fn differs_between_tasks(&self, task: &ArrayTask, job_id: &str) -> bool {
        let has_job_id = job_id.parse().is_ok_and(|id| self.numbers.contains(&id));
        // In `run_1_2`, tasks 1 and 2 would each take one of the numbers for its own.
        let is_another_index =
            |number: &u64| task.indexes.contains(number) && *number != task.index;
        let has_index =
            self.numbers.contains(&task.index) && !self.numbers.iter().any(is_another_index);
        self.has_pid && self.has_host || has_job_id || has_index
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(name: &str) -> NameContents {
        NameContents::new(name, 4321, "node7")
    }

    #[test]
    fn a_pid_or_host_counts_only_where_it_stands_whole() {
        for name in ["out/4321", "run4321x", "node7/run", "a_node7"] {
            assert!(contents(name).differs_between_ranks(), "{name}");
        }
        for name in ["out/run", "14321", "node70/run", "mynode7"] {
            assert!(!contents(name).differs_between_ranks(), "{name}");
        }
    }

    #[test]
    fn an_array_task_s_name_is_its_own_by_its_index_its_job_or_its_process() {
        let task = ArrayTask {
            index: 2,
            indexes: 1..=4,
        };
        let is_own = |name| contents(name).differs_between_tasks(&task, "900");
        for name in ["run2", "gfx942/run_002", "900/run", "node7/4321"] {
            assert!(is_own(name), "{name}");
        }
        for name in ["run", "run_1_2", "4321", "run22"] {
            assert!(!is_own(name), "{name}");
        }
    }
}
