//! Stating that a process was killed or crashed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;

use crate::{Launch, Member, Recording, roster};

/// It is only a file's name, which fits on a full disk too.
const SUFFIX: &str = ".killed";

/// The word that a launcher leaves when a signal has killed its application, which need not have had a shard.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Killed {
    host: String,
    pid: u32,
    signal: String,
}

impl Killed {
    /// `signal` is a name such as `SIGSEGV`.
    pub fn leave(launch: &Path, pid: u32, signal: &str) {
        let _ = File::create_new(
            launch.join(format!("{}-{pid}-{signal}{SUFFIX}", roster::this_host())),
        );
    }

    fn all(launch: &Path) -> impl Iterator<Item = Self> + use<> {
        let parse = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let (process, signal) = name.to_str()?.strip_suffix(SUFFIX)?.rsplit_once('-')?;
            let (host, pid) = process.rsplit_once('-')?;
            Some(Self { host: host.to_owned(), pid: pid.parse().ok()?, signal: signal.to_owned() })
        };
        fs::read_dir(launch).into_iter().flatten().flatten().filter_map(parse)
    }
}

impl Recording {
    /// A process that is killed with nothing in flight loses no record, but its recording is not that of a whole run.
    pub(crate) fn note_abrupt_ends(&mut self) {
        let is_abrupt = |member: &&Member| !member.status.finished && !member.is_running;
        let mut abrupt = self.members.iter().filter(is_abrupt);
        let Some(first) = abrupt.next() else { return };
        let who = match abrupt.count() {
            0 => first.describe(),
            more => format!("each of {} processes, among them {},", more + 1, first.describe()),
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
        let all = launches.iter().flat_map(|launch| Killed::all(&launch.folder));
        let killed: BTreeSet<Killed> =
            all.filter(|it| !stated.contains(&(it.host.as_str(), it.pid))).collect();
        let Some(Killed { host, pid, signal }) = killed.first() else { return };
        let others = match killed.len() - 1 {
            0 => String::new(),
            count => format!(", and signals killed those of {count} more launchers"),
        };
        self.problems.warnings.insert(format!(
            "the application, process {pid} on {host}, was killed by {signal}{others}, so the recording may not be that of a whole run"
        ));
    }
}
