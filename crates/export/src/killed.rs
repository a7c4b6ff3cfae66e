//! Stating that a process was killed or crashed.

use std::collections::BTreeSet;

use launch::Launch;

use crate::{Member, Recording};

impl Recording {
    /// A process that is killed with nothing in flight loses no record, but its recording is not that of a whole run.
    pub(crate) fn note_abrupt_ends(&mut self) {
        let is_abrupt = |member: &&Member| !member.status.finished && !member.is_running;
        let mut abrupt = self.members.iter().filter(is_abrupt);
        let Some(first) = abrupt.next() else { return };
        let who = match abrupt.count() {
            0 => first.describe(),
            more => format!(
                "each of {} processes, among them {},",
                more + 1,
                first.describe()
            ),
        };
        self.problems.warnings.insert(format!(
            "{who} was killed or crashed, so its recording ends before the program would have"
        ));
    }

    /// For a script or a parent process that used no GPU, and for a rank that died before it did.
    pub(crate) fn note_killed_applications(&mut self, launches: &[Launch]) {
        let is_abrupt = |member: &&Member| !member.status.finished;
        let stated: BTreeSet<(&str, u32)> = (self.members.iter().filter(is_abrupt))
            .filter_map(|member| member.process.as_ref())
            .map(|process| (process.hostname.as_str(), process.pid))
            .collect();
        let all = launches
            .iter()
            .flat_map(|launch| launch::killed_applications(&launch.folder));
        let killed: BTreeSet<_> = all
            .filter(|(host, pid, _)| !stated.contains(&(host.as_str(), *pid)))
            .collect();
        let Some((host, pid, signal)) = killed.first() else {
            return;
        };
        let others = match killed.len() - 1 {
            0 => String::new(),
            count => format!(", and signals killed those of {count} more launchers"),
        };
        self.problems.warnings.insert(format!(
            "the application, process {pid} on {host}, was killed by {signal}{others}, so the recording may not be that of a whole run"
        ));
    }
}
