//! What a command runs, as far as that tells which ROCm it will load.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::libraries::linkage::Linkage;
use crate::search::environment::path_list;
use crate::{hip, hsa};

/// Enough to get past `srun` or `env` and their values. Each bare word costs a walk of `PATH`.
const MOST_WORDS: usize = 12;
const SCRIPT_HEAD: u64 = 4096;
/// How pip starts a script's second line, where the interpreter's path does not fit the first.
const SHELL_TRAMPOLINE: &str = "'''exec'";

pub enum Program {
    /// The interpreter, by the path that it is started with.
    Python(PathBuf),
    /// A program that links HIP or ROCr.
    Linked {
        rpath: Vec<PathBuf>,
        runpath: Vec<PathBuf>,
    },
}

/// The file that the shell would run for `word`.
pub fn executable(word: &OsStr) -> Option<PathBuf> {
    let can_run = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    if word.as_bytes().contains(&b'/') {
        return std::path::absolute(word).ok().filter(can_run);
    }
    path_list("PATH")
        .iter()
        .map(|folder| folder.join(word))
        .find(can_run)
}

/// Whether the file's name is like `python`, `python3` or `python3.13t`.
fn is_python(path: &Path) -> bool {
    let version = path
        .file_name()
        .and_then(|name| name.to_str()?.strip_prefix("python"));
    version.is_some_and(|version| {
        version
            .bytes()
            .all(|byte| byte.is_ascii_digit() || b".t".contains(&byte))
    })
}

/// The Python that a script starting with `head` asks for.
fn interpreter_in(head: &str) -> Option<&str> {
    let mut lines = head.strip_prefix("#!")?.lines();
    let first = lines.next()?.split_whitespace();
    let quoted = lines
        .next()
        .and_then(|line| line.strip_prefix(SHELL_TRAMPOLINE));
    let second = quoted
        .into_iter()
        .flat_map(|line| line.split(['"', '\'']).map(str::trim));
    first.chain(second).find(|word| is_python(word.as_ref()))
}

impl Program {
    /// The first Python or GPU program among the words of `command`. Earlier words may be `mpirun`
    /// and its flags.
    pub fn of(command: &[OsString]) -> Option<Self> {
        let may_be_a_program = |word: &&OsString| {
            let name = word
                .as_bytes()
                .split(|byte| *byte == b'/')
                .next()
                .unwrap_or_default();
            !name.starts_with(b"-")
                && !name.contains(&b'=')
                && !word.as_bytes().iter().all(u8::is_ascii_digit)
        };
        let words = command.iter().filter(may_be_a_program).take(MOST_WORDS);
        words
            .filter_map(|word| executable(word))
            .find_map(Self::in_file)
    }

    fn in_file(path: PathBuf) -> Option<Self> {
        if is_python(&path) {
            return Some(Self::Python(path));
        }
        if let Some(Linkage {
            needed,
            rpath,
            runpath,
        }) = Linkage::of(&path)
        {
            let is_runtime = |name: &OsString| {
                [hip::LIBRARY, hsa::LIBRARY]
                    .iter()
                    .any(|library| name.as_bytes().starts_with(library.as_bytes()))
            };
            return needed
                .iter()
                .any(is_runtime)
                .then_some(Self::Linked { rpath, runpath });
        }
        let mut head = Vec::new();
        File::open(&path)
            .ok()?
            .take(SCRIPT_HEAD)
            .read_to_end(&mut head)
            .ok()?;
        executable(interpreter_in(&String::from_utf8_lossy(&head))?.as_ref()).map(Self::Python)
    }
}

#[test]
fn a_script_names_its_python_in_any_of_the_ways_that_installers_write() {
    for (head, expected) in [
        (
            "#!/env/bin/python3.12\nimport sys",
            Some("/env/bin/python3.12"),
        ),
        ("#!/usr/bin/env -S python3 -u\n", Some("python3")),
        (
            "#!/bin/sh\n'''exec' /long/bin/python \"$0\" \"$@\"\n",
            Some("/long/bin/python"),
        ),
        (
            "#!/bin/sh\n'''exec' \"/a b/bin/python\" \"$0\" \"$@\"\n",
            Some("/a b/bin/python"),
        ),
        ("#!/bin/sh\npython train.py\n", None),
        ("#!/usr/bin/python3-config\n", None),
        ("python", None),
    ] {
        assert_eq!(interpreter_in(head), expected, "{head}");
    }
}
